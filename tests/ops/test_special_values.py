"""NaN, infinities, denormals and the ends of each dtype's range."""

from contextlib import closing

import numpy as np
import pytest

import minigrad as mg
from minigrad.ops.convolution import Window, max_pool
from tests.ops.checks import for_each, instruction_sets
from tests.ops.table import ELEMENTWISE, FLOATS, INTEGERS, Op, over

HALVING = Window.over((6, 34), (2, 2), (2, 2), (0, 0), (1, 1))
OVERLAPPING = Window.over((6, 34), (3, 3), (2, 1), (1, 1), (1, 1))
CHOOSERS = [
    *(
        Op(f"{f.__name__} {axis}", over(lambda x, _, f=f, axis=axis: f(x, axis), "axis"))
        for f in (mg.amax, mg.amin, mg.argmax, mg.argmin, mg.argsort)
        for axis in (0, 2, 3)
    ),
    Op("halving pool", lambda d: [lambda x: max_pool(x, x, window=HALVING)]),
    Op("overlapping pool", lambda d: [lambda x: max_pool(x, x, window=OVERLAPPING)]),
]


def awkward(dtype):
    if np.dtype(dtype).kind != "f":
        info = np.iinfo(dtype)
        low = [info.min, info.min + 1, -1] if info.min else []  # no 0, which cannot divide
        return np.array([*low, 1, 2, 7, info.max], dtype)
    info = np.finfo(dtype)
    edge = np.log(info.max)  # where exp overflows
    sizes = [0, info.smallest_subnormal, info.tiny / 3, info.tiny, 1e-20, info.eps, 1e-4, 0.5, 1]
    sizes += [1 + info.eps, 1.5, 2, 2.5, 3, 9.1, 20, edge - 0.1, edge + 0.1, edge + 10, 1000]
    sizes += [1e5, 2**23 + 1, 1e10, 1e30, info.max, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)


def operands(op, dtype):
    function, arrays, _ = op.case(0, "small", dtype)
    return function, [grid.ravel() for grid in np.meshgrid(*[awkward(dtype)] * len(arrays))]


def assert_within_ulps(got, want, arrays, ulps=8):
    assert got.dtype == want.dtype
    if want.dtype.kind == "f":
        info = np.finfo(want.dtype)
        fine = np.isclose(got, want, ulps * info.eps, ulps * info.smallest_subnormal, True)
    else:
        fine = got == want
    wrong = [([a[i] for a in arrays], got[i], want[i]) for i in np.flatnonzero(~fine)[:6]]
    assert not wrong, "(operands, got, wanted)"


@for_each(ELEMENTWISE)
def test_fast_elementwise_kernels(op):
    for dtype in (dtype for dtype in op.dtypes if dtype in FLOATS + INTEGERS):
        function, arrays = operands(op, dtype)
        with mg.backend("reference"):
            want = function(*map(mg.tensor, arrays)).numpy()
        with mg.backend("fast"), closing(instruction_sets()) as names:
            for _ in names:
                for run in (function, mg.jit(function)):
                    assert_within_ulps(run(*map(mg.tensor, arrays)).numpy(), want, arrays)


@for_each([op for op in ELEMENTWISE if op.name not in ("floor_div", "remainder")])
@pytest.mark.parametrize("dtype", FLOATS)
def test_reference_elementwise_values_are_pytorchs(op, dtype):
    torch = pytest.importorskip("torch")
    function, arrays = operands(op, dtype)
    with mg.backend("reference"):
        got = function(*map(mg.tensor, arrays)).numpy()
    want = getattr(torch, op.name)(*map(torch.tensor, arrays)).numpy()
    if op.name == "sigmoid":  # PyTorch's 1 / (1 + exp(-x)) gives 0 in place of a denormal
        got = np.where(want == 0, got * (got >= np.finfo(dtype).tiny), got)
    assert_within_ulps(got, want, arrays)


def sprinkled(dtype):
    """Images in which some windows and rows hold special values, and some hold nothing else."""
    rng = np.random.default_rng(0)
    special = rng.choice([np.nan, np.inf, -np.inf, -np.inf, np.finfo(dtype).min], (5, 2, 6, 34))
    share = np.array([0, 0.02, 0.2, 1, 1]).reshape(5, 1, 1, 1)
    x = np.where(rng.random(special.shape) < share, special, rng.normal(size=special.shape))
    x[4] = -np.inf
    return x.astype(dtype)


@for_each(CHOOSERS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_fast_extremes_and_pooling(op, dtype):
    function = op.case(0, "small", dtype)[0]

    def run():
        x = mg.tensor(sprinkled(dtype), requires_grad=True)
        y = function(x)
        if y.requires_grad:
            y.backward(mg.ones_like(y))
        return y.detach().numpy(), (x if x.grad is None else x.grad).detach().numpy()

    with mg.backend("reference"):
        want = run()
    with mg.backend("fast"), closing(instruction_sets()) as names:
        for _ in names:
            np.testing.assert_equal(run(), want)


@pytest.mark.parametrize("window", [HALVING, OVERLAPPING], ids=repr)
def test_pooling_treats_nan_as_pytorch_does(window, backend):
    torch = pytest.importorskip("torch")
    x, theirs = (lib.tensor(sprinkled("float32"), requires_grad=True) for lib in (mg, torch))
    y = max_pool(x, x, window=window)
    want = torch.nn.functional.max_pool2d(theirs, window.kernel, window.stride, window.padding)
    y.sum().backward()
    want.sum().backward()
    np.testing.assert_array_equal(y.detach().numpy(), want.detach().numpy())
    np.testing.assert_array_equal(x.grad.numpy(), theirs.grad.numpy())


@pytest.mark.parametrize("function", [mg.floor_divide, mg.remainder])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division_by_zero_is_an_error(function, dtype, backend):
    for run in (function, mg.jit(function)):
        with pytest.raises(ZeroDivisionError):
            run(mg.tensor([4, 5], dtype=dtype), mg.tensor([2, 0], dtype=dtype))
