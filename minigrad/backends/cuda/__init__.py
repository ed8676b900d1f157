"""The cuda backend: primitives and plans on an NVIDIA card.

Writing the kernels needs no card and no CuPy:

    kernels/      the loops, in CUDA C
    source.py     the text of one kernel, and the arguments of its launch
    formulas.py   a fused group as a kernel
    steps.py      each step of a plan as launches; products.py has matmul and convolution
    phases.py     which equations of a program belong to the CPU, and which to the card
    listing.py    the launches as text, for `mg.cuda.source`

Running them does:

    driver.py     CuPy: memory, compiling, streams; blas.py calls cuBLAS
    array.py      the value of a tensor on the card
    launches.py   a plan, one launch at a time
    replay.py     a plan as one CUDA graph
    backend.py    what the CPU backends hand over to
"""
