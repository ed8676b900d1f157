"""16-bit floats on the float32 kernels, against NumPy's conversions and the reference backend."""

import numpy as np
import pytest

import minigrad as mg
import minigrad_fast
from minigrad import nn
from tests.ops.checks import instruction_sets

pytestmark = pytest.mark.parametrize("name", ["float16", "bfloat16"])


def assert_same_bits(got, want):
    is_nan = want != want
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert np.array_equal(got != got, is_nan)
    assert got[~is_nan].tobytes() == want[~is_nan].tobytes()


@np.errstate(all="ignore")
def test_every_number_and_every_tie_is_converted_as_numpy_does(name):
    dtype, settings = getattr(mg, name), {"is_bfloat": name == "bfloat16"}
    every = np.arange(2**16 + 5).astype(np.uint16).view(dtype)  # the last vector is not full
    wide = every.astype(np.float32)
    ties = (wide[1:] / 2 + wide[:-1] / 2).view(np.uint32)
    near = np.concatenate([ties - 1, ties, ties + 1]).view(np.float32)
    near = np.concatenate([wide, near, np.float32([65519.9, 65520, 1e10, 3.4e38, 1e-45])])
    for _ in instruction_sets():
        pairs = every.view(np.uint8).reshape(-1, 2)
        assert_same_bits(minigrad_fast.run("widen", [pairs], settings), wide)
        narrowed = minigrad_fast.run("narrow", [near], settings).view(dtype).ravel()
        assert_same_bits(narrowed, near.astype(dtype))
        for x in (near, near.astype(np.float64)):
            rounded = minigrad_fast.run(f"to_{name}", [x], {})
            assert_same_bits(rounded, x.astype(dtype).astype(x.dtype))


def on_both_backends(function, *arrays):
    """The results, which must all have come from kernels, and those of the reference."""
    found = []
    for backend in ("fast", "reference"):
        mg.manual_seed(0)
        with mg.backend(backend), mg.profile() as profile:
            found.append([y.numpy(force=True) for y in function(*map(mg.tensor, arrays))])
        assert {row.backend for row in profile.rows} == {backend}
    return zip(*found, strict=True)


def one_rounding_at_a_time(x):
    """No sums, whose order differs between the backends, and so the same bits."""
    y = (x * x + x) / 3 - x.T.T * 0.1
    turned = x.T[::2] * x[:1, :1].expand(1, len(x)) + x.new_tensor([0.3])
    last, steps = mg.scan(lambda c, row: (c * 0.7 + row, c > row), x[0], x)
    chosen = mg.cond(x[0, 0] > 0, lambda: x * 3, lambda: x / 3)
    others = [x.double(), x.long(), (x * 99).int().to(x.dtype), (x.float() / 7).to(x.dtype)]
    empty, number = x[:0] + 1, x[0, 0] * x[1, 1]
    return (
        y,
        turned,
        last,
        steps,
        chosen,
        empty,
        number,
        mg.cat([y.relu(), -y]),
        y.argmax(1),
        *others,
    )


@pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "compiled"])
def test_each_primitive_rounds_as_on_the_reference(name, wrap):
    x = np.random.default_rng(0).normal(size=(9, 37)).astype(getattr(mg, name))
    for got, want in on_both_backends(wrap(one_rounding_at_a_time), x):
        assert_same_bits(got, want)


@pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "compiled"])
def test_a_float64_is_rounded_once(name, wrap):
    step, dtype = {"float16": 2.0**-10, "bfloat16": 2.0**-7}[name], getattr(mg, name)
    x = 1 + step / 2 + np.array([2.0**-40, -(2.0**-40)])  # float32 would make each a tie
    if wrap is not mg.jit and x.astype(dtype)[0] == 1:
        pytest.skip("before 0.7, ml_dtypes goes by way of float32, as PyTorch does")
    with mg.backend("fast"):
        assert wrap(lambda x: x.to(dtype))(mg.tensor(x)).tolist() == [1 + step, 1]


@pytest.mark.parametrize("is_mixed", [False, True], ids=["16 bits", "autocast"])
@pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "compiled"])
def test_a_model_trains_as_on_the_reference(name, wrap, is_mixed):
    dtype = getattr(mg, name)

    def train(x):
        conv, gru = nn.Conv1d(4, 8, 3), nn.GRU(8, 8, batch_first=True)
        model = nn.ModuleList([conv, gru, nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)])
        optimizer = mg.optim.SGD(model.to(x.dtype).parameters(), lr=0.1)

        @wrap
        def step():
            with mg.autocast("cpu", dtype, enabled=is_mixed):
                y = model[2](gru(conv(x).tanh().mT)[0])
            optimizer.zero_grad()
            y[..., 0].mean().backward()
            optimizer.step()
            return y

        return step(), step(), conv.weight

    x = np.random.default_rng(0).normal(size=(3, 4, 9)).astype("float32" if is_mixed else dtype)
    for got, want in on_both_backends(train, x):
        assert got.dtype == want.dtype
        np.testing.assert_allclose(
            got.astype(float), want.astype(float), 0, 8 * mg.finfo(dtype).eps
        )
