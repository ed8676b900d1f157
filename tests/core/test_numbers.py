"""Inputs at which the textbook formula gives NaN, infinity or the wrong one of two answers."""

import math

import numpy as np
import pytest

import minigrad as mg
import minigrad.nn.functional as F

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture(params=["eager", "compiled"])
def evaluate(request):
    """Gives a function's value and the gradient of its sum, as lists."""

    def both(function, data):
        def step(x):
            y, pullback = mg.vjp(function, x)
            return y, pullback(mg.ones_like(y))[0]

        y, g = (mg.jit(step) if request.param == "compiled" else step)(mg.tensor(data))
        assert y.dtype == g.dtype == mg.float32
        return y.tolist(), g.tolist()

    return both


CASES = {
    "tanh": (mg.tanh, [1000.0, -1000.0], [1, -1], [0, 0]),
    "sigmoid": (mg.sigmoid, [-100.0, 100.0, -1000.0], [0, 1, 0], [0, 0, 0]),
    "softplus": (F.softplus, [100.0, -200.0], [100, 0], [1, 0]),
    "cross-entropy at logit 0": (
        lambda x: F.binary_cross_entropy_with_logits(x, mg.zeros(1)),
        [0.0],
        math.log(2),
        [0.5],
    ),
    "softmax": (lambda x: x.softmax(0)[0], [1000.0, 0.0], 1, [0, 0]),
    "masked softmax": (lambda x: x.softmax(0), [-math.inf, 0.0], [0, 1], [0, 0]),
    "log_softmax": (lambda x: x.log_softmax(0)[1], [1000.0, 0.0], -1000, [-1, 1]),
    "logsumexp": (lambda x: x.logsumexp(0), [1000.0, 0.0, -math.inf], 1000, [1, 0, 0]),
    "square": (lambda x: x**2, [-2.0, 0.0], [4, 0], [-4, 0]),
    "tensor power": (lambda x: x ** mg.tensor(2.0), [-2.0, 0.0], [4, 0], [-4, 0]),
    "zeroth power": (lambda x: x**0, [0.0], [1], [0]),
    "first power": (lambda x: x**1, [0.0], [0], [1]),
    "power of zero": (lambda y: 0**y, [1.0], [0], [0]),
    "abs": (mg.abs, [-2.0, 0.0, 2.0], [2, 0, 2], [-1, 0, 1]),
    "relu": (mg.relu, [0.0], [0], [0]),
    "maximum at a tie": (lambda x: mg.maximum(x[0], x[1]), [1.0, 1.0], 1, [0.5, 0.5]),
    "amax at a tie": (mg.amax, [3.0, 1.0, 3.0], 3, [0.5, 0, 0.5]),
    "max along at a tie": (lambda x: x.max(0).values, [3.0, 1.0, 3.0], 3, [1, 0, 0]),
    "an index used twice": (lambda x: x[[0, 0]].sum(), [1.0, 2.0], 2, [2, 0]),
    "a mask as a factor": (lambda x: (x * (x < 0)).sum(), [-1.0, 2.0], -1, [1, 0]),
    "norm at zero": (mg.norm, [0.0, 0.0], 0, [0, 0]),
    "std of a constant": (mg.std, [2.0, 2.0], 0, [0, 0]),
    "prod with a zero": (mg.prod, [2.0, 0.0, 3.0], 0, [0, 6, 0]),
    "a NumPy number": (lambda x: np.float64(2) * x, [1.0], [2], [2]),
    "a NumPy array": (lambda x: np.ones(2, np.float32) + x, [1.0], [2, 2], [2]),
    "a NumPy matrix": (lambda x: np.eye(2, dtype=np.float32) @ x, [1.0, 2.0], [1, 2], [1, 1]),
    "relu of specials": (mg.relu, [math.nan, -math.inf], [math.nan, 0], [1, 0]),
    "max of NaN": (mg.max, [1.0, math.nan], math.nan, [0, 1]),
    "exp of specials": (mg.exp, [-math.inf, 89.0], [0, math.inf], [0, math.inf]),
}


@pytest.mark.parametrize("name", CASES)
def test_value_and_gradient(name, evaluate):
    function, x, *wanted = CASES[name]
    for got, want in zip(evaluate(function, x), wanted, strict=True):
        assert got == pytest.approx(want, rel=1e-6, abs=1e-30, nan_ok=True)


@pytest.mark.parametrize("shape", [(10_000_000,), (5_000_000, 2)])
def test_a_long_float32_sum_does_not_drift(shape):
    x = mg.full(shape, 0.1)
    for function in (lambda x: x.sum(0).sum(), mg.jit(lambda x: (x * 1.5).sum(0).sum() / 1.5)):
        assert function(x).item() == pytest.approx(1e6, rel=1e-6)


# The fast sum takes contiguous memory, which here would be 17 GB.
@pytest.mark.parametrize("backend", ["reference"], indirect=True)
def test_more_than_two_billion_elements_sum_rightly():
    count = 2**31 + 2**20
    assert mg.ones(1, dtype=mg.float64).expand(count).sum().item() == count


def test_comparing_with_a_number_that_the_dtype_cannot_hold():
    assert (mg.tensor([0, 255], dtype=mg.uint8) > -1).all()
    assert (mg.tensor([0, 7], dtype=mg.int32) < 2**40).all()


def test_staircases_have_a_slope_of_zero(evaluate):
    assert evaluate(lambda x: x // 2 + x.floor() + x.round(), [2.5]) == ([5], [0])


def test_truncating_division_rounds_the_quotient():
    assert mg.div(mg.tensor([1.0, -1.0]), 0.1, rounding_mode="trunc").tolist() == [10, -10]
