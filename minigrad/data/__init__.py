"""Data: PyTorch's data sets and loaders, a few small sets that work offline, and file readers."""

from minigrad.data.datasets import Dataset, Subset, TensorDataset, random_split
from minigrad.data.idx import read_idx
from minigrad.data.images import fashion_mnist, mnist
from minigrad.data.loader import DataLoader, RandomSampler, SubsetRandomSampler, default_collate
from minigrad.data.small import first_names, iris, moons, spirals
from minigrad.data.text import read_text

__all__ = [
    "DataLoader",
    "Dataset",
    "RandomSampler",
    "Subset",
    "SubsetRandomSampler",
    "TensorDataset",
    "default_collate",
    "fashion_mnist",
    "first_names",
    "iris",
    "mnist",
    "moons",
    "random_split",
    "read_idx",
    "read_text",
    "spirals",
]
