"""From a Python function to one call into the backend.

    staging -> ir.Graph -> passes -> plan.Plan -> a backend's Executable

`composite` uses that chain for single layers in eager mode, and so lies below `minigrad.api`.
`program` and `jit` offer it to users, and lie above.
"""
