"""PyTorch keeps its loaders in `torch.utils.data`, so `minigrad.utils.data` is a name for ours."""

from minigrad.utils import data

__all__ = ["data"]
