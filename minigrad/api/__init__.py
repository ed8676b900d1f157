"""PyTorch's spelling of the primitives: optional arguments, negative axes, mixed dtypes, views.

Nothing here has a derivative rule. Each function is a few primitives, and inherits theirs.
"""
