"""Seeded random programs, and the comparison that the tests of transforms and passes share."""

import math
import random

import numpy as np

import minigrad as mg
from minigrad.core import tree

SHAPES = [(3, 4), (4,), (2, 3, 4), (3, 1), (4, 4), (4, 3), (), (1, 4), (2, 1, 4)]


def assert_same(found, expected, tolerance=1e-9):
    """The same nesting, shapes, dtypes and numbers. `expected` may hold PyTorch's tensors."""
    (ours, structure), (theirs, other) = tree.flatten(found), tree.flatten(expected)
    assert structure == other
    for a, b in zip(ours, theirs, strict=True):
        a, b = np.array(a.detach().clone().numpy()), np.array(b.detach().clone().numpy())
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, strict=True)


def _view(rng, x):
    if x.ndim == 0:
        return x[None]
    axis = rng.randrange(x.ndim)
    front, n = (slice(None),) * axis, x.shape[axis]
    return rng.choice(
        [
            lambda: x.permute(rng.sample(range(x.ndim), x.ndim)),
            lambda: x.mT if x.ndim > 1 else x[:, None],
            lambda: x.reshape(-1),
            lambda: x.reshape(x.shape[::-1]),
            lambda: x[(*front, rng.randrange(n))],
            lambda: x[(*front, slice(rng.randrange(n), None, rng.choice([1, 2])))],
            lambda: x.flip(axis),
            lambda: x.unsqueeze(axis).expand(*x.shape[:axis], 2, *x.shape[axis:]),
            lambda: x[(*front, [rng.randrange(n) for _ in range(3)])],
        ]
    )()


def _reduction(rng, x):
    if x.ndim == 0:
        return x.sum()
    axis, keep = rng.choice([-1, -1, rng.randrange(x.ndim)]), rng.random() < 0.6
    return rng.choice(
        [
            lambda: x.sum(axis, keepdim=keep),
            lambda: x.mean(axis, keepdim=keep),
            lambda: x.amax(axis, keepdim=keep),
            lambda: x - x.mean(axis, keepdim=True),
            lambda: x.softmax(axis),
            lambda: x.logsumexp(axis, keepdim=keep),
            lambda: x.cumsum(axis),
            lambda: x.mean(),
        ]
    )()


def _fits(a, b):
    pairs = zip(a.shape[::-1], b.shape[::-1], strict=False)
    return all(n == m or 1 in (n, m) for n, m in pairs)


def _binary(rng, x, pool):
    y = rng.choice([y for y in pool if _fits(x, y)])
    return rng.choice(
        [
            lambda: x + y,
            lambda: y - 0.5 * x,
            lambda: x * y.tanh(),
            lambda: x / (y * y + 1),
            lambda: mg.where(x > y + 0.0123, x, y * 0.3),
            lambda: x * (y > 0.0123),
            lambda: mg.cat([x.reshape(-1), y.reshape(-1).to(x.dtype)])[:12],
        ]
    )()


def _product(rng, x, pool):
    if x.ndim < 2:
        return x.reshape(-1, 1) @ x.reshape(1, -1).tanh()
    matrices = [y for y in pool if y.ndim == 2 and y.dtype == x.dtype]
    options = [m for y in matrices for m in (y, y.T) if m.shape[0] == x.shape[-1]]
    return (x @ rng.choice([x.mT, *options])) * 0.25


def _write(rng, x):
    y = x.clone()
    part = y if y.ndim == 0 else y[..., rng.randrange(y.shape[-1])]
    part += part.sin()
    return y


def _unary(rng, x):
    counted = mg.arange(math.prod(x.shape[-1:]), dtype=x.dtype, device=x.device)
    constant = counted.reshape(x.shape[-1:]) * 0.1
    options = [mg.tanh, mg.sin, mg.sigmoid, mg.neg, lambda x: (x + 0.0123).relu()]
    return rng.choice([*options, lambda x: x * 1, lambda x: x + constant.cos()])(x)


def _mixed(rng, x):
    whole = (x * 3 + 0.0123).floor()
    return rng.choice(
        [
            lambda: x.float(),
            lambda: x.double(),
            lambda: x + (whole.long() % 3),
            lambda: x + (whole.int() * 2 // 3),
            lambda: x + (whole.long().to(mg.uint8) * 100) / 255,
            lambda: x + ((x > 0.0123) & ~(x > 0.9123)).sum(),
            lambda: x + (x > 0.0123).float().double(),
            lambda: x.detach() * x.tanh(),
        ]
    )()


def random_function(seed, length=14, mixed=False):
    """A function of three tensors that returns a list of tensors, and arguments for it."""
    shapes = random.Random(-seed - 1).sample(SHAPES, 3)
    numbers = np.random.default_rng(seed)
    arguments = [mg.tensor(np.array(numbers.normal(size=shape))) for shape in shapes]

    def function(*inputs):
        rng, pool = random.Random(seed), list(inputs)
        for _ in range(length):
            x = rng.choice(pool[-2:] if rng.random() < 0.6 else pool)
            kind = rng.choice([_view, _view, _reduction, _binary, _binary, _product, _unary, None])
            kind = kind or (_mixed if mixed and rng.random() < 0.8 else _write)
            y = kind(rng, x, pool) if kind in (_binary, _product) else kind(rng, x)
            pool.append(y if y.numel() <= 200 else y.reshape(-1)[:12])
        return [pool[-1], *rng.choices(pool, k=3)]

    return function, arguments


def scalar_of(function):
    return lambda *inputs: sum(y.sin().sum().double() for y in function(*inputs))
