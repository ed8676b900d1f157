"""Everything in `minigrad.data`, under PyTorch's name for it."""

from minigrad.data import *  # noqa: F403
from minigrad.data import __all__ as __all__
