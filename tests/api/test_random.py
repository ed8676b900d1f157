"""Random numbers: repeatable from a seed, and spread as they claim to be."""

import math

import numpy as np
import pytest

import minigrad as mg
from minigrad.api.random import normal

COUNT = 40_000
SLACK = 4 / math.sqrt(COUNT)  # four standard errors, for a standard deviation of 1


def draws(generator=None):
    return [
        mg.rand(5, generator=generator).tolist(),
        mg.randint(100, (5,), generator=generator).tolist(),
        mg.randperm(9, generator=generator).tolist(),
        mg.multinomial(mg.ones(50), 5, generator=generator).tolist(),
        mg.zeros(5).uniform_(generator=generator).tolist(),
    ]


def test_a_seed_gives_the_same_numbers_on_every_backend(backend):
    mg.manual_seed(7)
    with mg.backend("reference"):
        wanted = draws(mg.Generator().manual_seed(7))
    assert draws() == wanted
    assert all(a != b for a, b in zip(draws(), wanted, strict=True))


def test_a_saved_state_continues_the_stream():
    state = mg.get_rng_state()
    first = draws()
    mg.set_rng_state(state)
    assert draws() == first


def test_neighbouring_seeds_and_draws_are_unrelated():
    rows = [
        mg.rand(COUNT, generator=generator).numpy()
        for generator in (mg.Generator().manual_seed(seed) for seed in (0, 1, -1))
        for _ in range(2)
    ]
    rows.append(np.roll(rows[0], 1))
    assert np.abs(np.corrcoef(rows) - np.eye(7)).max() < SLACK


@pytest.mark.parametrize("dtype", [mg.float32, mg.float64])
def test_uniform_and_normal(dtype, backend):
    uniform = mg.empty(COUNT, dtype=dtype).uniform_(-1, 3)
    assert uniform.min() >= -1 and uniform.max() < 3
    gaussians = [
        mg.randn(COUNT, dtype=dtype),
        (mg.empty(COUNT, dtype=dtype).normal_(2, 3) - 2) / 3,
        (normal(2, 3, (COUNT,), dtype=dtype) - 2) / 3,
        normal(0, mg.full((COUNT,), 3, dtype=dtype)) / 3,
    ]
    for levels in [(uniform + 1) / 4, *((1 + (z / math.sqrt(2)).erf()) / 2 for z in gaussians)]:
        assert levels.dtype == dtype
        assert (levels.sort().values - mg.linspace(0, 1, COUNT)).abs().max() < SLACK / 2


def test_discrete_draws_have_their_chances(backend):
    weights = mg.tensor([1.0, 0.0, 3.0, 4.0, 0.0])
    pairs = mg.multinomial(weights.expand(COUNT, 5), 2)
    assert (pairs[:, 0] != pairs[:, 1]).all()
    for drawn, chances in [
        (mg.multinomial(weights, COUNT, replacement=True), weights / 8),
        (pairs[:, 0], weights / 8),
        (mg.randint(-1, 4, (COUNT,)) + 1, mg.full((5,), 0.2)),
        (mg.full((COUNT,), 0.3).bernoulli().long(), mg.tensor([0.7, 0.3, 0, 0, 0])),
    ]:
        shares = drawn.bincount(minlength=5) / COUNT
        assert (shares - chances).abs().max() < SLACK / 2
        assert mg.equal(shares == 0, chances == 0)
