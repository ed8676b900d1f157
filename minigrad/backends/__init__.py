"""Backends compute primitives on arrays and run plans. `choose` keeps the list of them.

The name `minigrad.backends` is also the function that reports on them, so import this package's
modules with `from minigrad.backends.choose import ...`.
"""
