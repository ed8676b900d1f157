"""Run the same code under minigrad and under PyTorch, and compare values and gradients."""

import numpy as np
import pytest

import minigrad as mg


def libraries():
    return mg, pytest.importorskip("torch")


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def leaves(tree):
    if isinstance(tree, (tuple, list)):
        return [leaf for branch in tree for leaf in leaves(branch)]
    return [tree]


def assert_same(ours, theirs, tolerance=1e-9):
    for x, y in zip(leaves(ours), leaves(theirs), strict=True):
        assert (x is None) == (y is None)
        if x is not None:
            x, y = x.detach().numpy(), y.detach().numpy()
            np.testing.assert_allclose(x, y, rtol=tolerance, atol=tolerance, strict=True)


def evaluate(lib, function, arrays):
    """The outputs, and the gradient of each float input under a random upstream gradient."""
    inputs = [lib.tensor(a, requires_grad=a.dtype.kind == "f") for a in map(np.asarray, arrays)]
    outputs = leaves(function(*inputs))
    upstream = [lib.tensor(normal(*y.shape, seed=1), dtype=y.dtype) for y in outputs]
    sum((y * g).sum() for y, g in zip(outputs, upstream, strict=True)).backward()
    return outputs, [x.grad for x in inputs]


def check_function(function, *arrays, tolerance=1e-9):
    """`function(F, *tensors)`, with each library's `nn.functional`."""
    ours, theirs = (
        evaluate(lib, lambda *xs, lib=lib: function(lib.nn.functional, *xs), arrays)
        for lib in libraries()
    )
    assert_same(ours, theirs, tolerance)


def twins(make):
    """`make(nn)` in float64 under each library, with the same weights."""
    ours, theirs = (make(lib.nn).double() for lib in libraries())
    theirs.load_state_dict(
        {name: libraries()[1].tensor(x.numpy()) for name, x in ours.state_dict().items()}
    )
    return ours, theirs
