"""A tensor prints as PyTorch prints it, so a course's pages still match."""

import pytest

import minigrad as mg
from tests.api.peer import torch

PRINTED = [
    "m.tensor(1.5)",
    "m.tensor(3)",
    "m.tensor([])",
    "m.zeros(2, 0)",
    "m.zeros(2, 2)",
    "m.tensor([1.0, -20.0], requires_grad=True)",
    "m.tensor([[0.5, -1.25], [100.0, 3.0]])",
    "m.tensor([[0.5, 1.25], [10.0, 3.0]])",
    "m.tensor([1e-6, 1.0])",
    "m.tensor([-1e-6, 1.0])",
    "m.tensor([1e9, 1.0])",
    "m.tensor([m.nan, m.inf, -m.inf, 0.5])",
    "m.tensor([[0.0, -m.inf], [1.0, 2.0]])",
    "m.tensor([True, False])",
    "m.arange(24).view(2, 3, 4)",
    "m.arange(40)",
    "m.arange(30) / 7",
    "m.arange(2000)",
    "m.arange(4000.0).view(40, 100) / 3",
]


@pytest.mark.parametrize("code", PRINTED)
def test_text_is_pytorchs(code):
    assert repr(eval(code, {"m": mg})) == repr(eval(code, {"m": torch}))


def test_notes_on_dtype_and_graph():
    x = mg.ones(1, dtype=mg.float64, requires_grad=True)
    assert repr(x * 2) == "tensor([2.], dtype=float64, grad_fn=<mul backward>)"


def test_print_options():
    try:
        mg.set_printoptions(precision=2, sci_mode=False)
        assert repr(mg.tensor([1e-6, 1.234])) == "tensor([0.00, 1.23])"
        mg.set_printoptions(threshold=3, edgeitems=1)
        assert repr(mg.arange(5)) == "tensor([0,  ..., 4])"
    finally:
        mg.set_printoptions(profile="default")
