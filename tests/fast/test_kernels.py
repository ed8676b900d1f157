"""The blocked kernels at sizes that reach each of their paths, against the reference."""

import random

import numpy as np
import pytest

import minigrad_fast
from minigrad.core.primitive import PRIMITIVES
from minigrad.ops.convolution import Window
from minigrad_fast.kernels import KERNELS

DTYPES = [np.float32, np.float64]


@pytest.fixture(params=minigrad_fast.instruction_sets(), autouse=True)
def instruction_set(request):
    before = minigrad_fast.instruction_set(), minigrad_fast.get_num_threads()
    minigrad_fast.use_instruction_set(request.param)
    yield
    minigrad_fast.use_instruction_set(before[0])
    minigrad_fast.set_num_threads(before[1])


def check(name, *arrays, **settings):
    """Right to rounding, and bit for bit the same on 1, 2 and 5 threads."""
    exact = PRIMITIVES[name].value(*(x.astype(np.float64) for x in arrays), **settings)
    results = []
    for threads in (1, 2, 5):
        minigrad_fast.set_num_threads(threads)
        results.append(minigrad_fast.run(name, arrays, settings))
    tolerance = 20 * np.finfo(arrays[0].dtype).eps * max(1, np.abs(exact).max(initial=0))
    np.testing.assert_allclose(results[0], exact, rtol=0, atol=tolerance, err_msg=str(settings))
    assert results[0].tobytes() == results[1].tobytes() == results[2].tobytes()


def normal(shape, dtype):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def test_every_primitive_that_computes_has_a_kernel():
    computing = {name for name, primitive in PRIMITIVES.items() if not primitive.is_view}
    conversions = {"widen", "narrow", "to_float16", "to_bfloat16"}
    assert computing - {"transfer", "scan", "cond"} == set(KERNELS) - conversions


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("m", "n", "k"),
    [
        (1, 700, 450), (300, 1, 500), (101, 530, 801), (61, 37, 2500), (70, 500, 1100),
        (50, 200, 900), (500, 129, 70), (7, 9, 0),
    ],
)  # fmt: skip
def test_matmul_with_every_layout(m, n, k, dtype):
    a, b = normal((m, k), dtype), normal((k, n), dtype)
    for left in (a, np.asfortranarray(a), a[::-1]):
        for right in (b, np.asfortranarray(b), b[:, ::-1]):
            check("matmul", left, right)


@pytest.mark.parametrize("n", [128, 200])
def test_a_product_has_the_same_bits_wherever_its_operand_starts(n):
    a, b = normal((70, 90), np.float32), normal((90, n), np.float32)
    memory, found = np.empty(b.size + 16, np.float32), set()
    for start in range(16):
        moved = memory[start : start + b.size].reshape(b.shape)
        moved[...] = b
        found.add(minigrad_fast.run("matmul", [a, moved], {}).tobytes())
    assert len(found) == 1
    check("matmul", a, moved)


def test_matmul_of_stacks():
    check("matmul", normal((9, 1, 33, 40), np.float32), normal((7, 40, 50), np.float32))
    check("matmul", normal((9, 33, 40), np.float32)[::2], normal((40, 50), np.float32))


def windows(count):
    draw = random.Random(0).randint
    while count:
        pairs = [
            (draw(low, high), draw(low, high))
            for low, high in [(1, 20), (1, 4), (1, 3), (0, 3), (1, 3)]
        ]
        if all(n + 2 * p > d * (k - 1) for n, k, _, p, d in zip(*pairs, strict=True)):
            count -= 1
            yield draw(1, 4), draw(1, 9), draw(1, 15), draw(1, 3), Window.over(*pairs)


LARGE = [
    (1, 8, 5, 1, Window.over((130, 97), (3, 3), (1, 1), (1, 1), (1, 1))),  # several bands
    (2, 3, 4, 1, Window.over((150, 120), (5, 4), (2, 3), (2, 1), (1, 2))),
    (37, 6, 16, 1, Window.over((12, 12), (5, 5), (1, 1), (0, 0), (1, 1))),  # several slices
    (3, 20, 110, 1, Window.over((6, 6), (3, 3), (1, 1), (1, 1), (1, 1))),  # several strips
]


@pytest.mark.parametrize("dtype", DTYPES)
def test_convolution_and_its_gradients(dtype):
    for images, channels, filters, groups, window in [*windows(60), *LARGE]:
        x = normal((images, channels * groups, *window.image), dtype)
        w = normal((filters * groups, channels, *window.kernel), dtype)
        g = normal((images, filters * groups, *window.output), dtype)
        for name, operands in {
            "conv": (x, w),
            "conv_input_grad": (g, w),
            "conv_weight_grad": (x, g),
        }.items():
            check(name, *operands, window=window, groups=groups)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [2, 6, 8, 16, 18, 24, 34, 70])
def test_pooling_by_halves_with_ties_and_nan(width, dtype):
    window = Window.over((6, width), (2, 2), (2, 2), (0, 0), (1, 1))
    x = normal((50, 7, 6, width), dtype).round()
    x[x == 1] = np.nan
    check("max_pool", normal(x.shape, dtype), x, window=window)
    check("max_unpool", normal((50, 7, *window.output), dtype), x, window=window)
    pooled = minigrad_fast.run("max_pool", [x, x], {"window": window})
    np.testing.assert_array_equal(pooled, PRIMITIVES["max_pool"].value(x, x, window))


@pytest.mark.parametrize("dtype", DTYPES)
def test_pooling_by_any_window_with_ties_and_nan(dtype):
    large = (4, 1, 0, 0, Window.over((260, 257), (3, 2), (3, 4), (1, 0), (1, 1)))
    many = (40, 9, 0, 0, Window.over((15, 17), (3, 3), (2, 2), (1, 1), (1, 1)))
    for images, channels, _, _, window in [*windows(40), large, many]:
        x = normal((images, channels, *window.image), dtype).round()
        x[x == 2], x[x < 0] = np.nan, -np.inf
        check("max_pool", normal(x.shape, dtype), x, window=window)
        check("max_unpool", normal((images, channels, *window.output), dtype), x, window=window)
        pooled = minigrad_fast.run("max_pool", [x, x], {"window": window})
        np.testing.assert_array_equal(pooled, PRIMITIVES["max_pool"].value(x, x, window))


@pytest.mark.parametrize("name", ["sum", "amax", "amin"])
@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 2), (0, 1), (0, 1, 2)])
def test_reductions_in_several_phases(name, axes):
    check(name, normal((300, 3, 601), np.float32), axes=axes)


@pytest.mark.parametrize("dtype", [*DTYPES, np.int64, np.int32, np.uint8, np.bool_])
def test_a_strided_reduction_gives_what_a_contiguous_one_does(dtype):
    x = np.abs(normal((140, 3, 530), np.float32) * 50).astype(dtype)
    views = [x.T, x[::-2, :, 1::3], np.broadcast_to(x[:, :1], x.shape), x[:1, :1, ::2], x[..., :2]]
    for name in ["amax", "amin"] if dtype is np.bool_ else ["sum", "amax"]:
        for view in views:
            for axes in [(), (0,), (1,), (2,), (0, 2), (1, 2), (0, 1, 2)]:
                found, expected = (
                    minigrad_fast.run(name, [y], {"axes": axes}) for y in (view, view.copy())
                )
                assert found.tobytes() == expected.tobytes(), (name, view.strides, axes)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["exp", "log", "log1p", "tanh", "sigmoid", "erf", "sqrt"])
def test_vector_functions_are_within_four_units_in_the_last_place(name, dtype):
    info = np.finfo(dtype)
    sizes = np.geomspace(float(info.smallest_subnormal), float(info.max) / 2, 4000)
    x = np.concatenate(
        [sizes, -sizes, np.linspace(-12, 12, 4001), np.linspace(-760, 760, 4001)]
    ).astype(dtype)
    with np.errstate(all="ignore"):
        wide = x.astype(np.float64 if name == "erf" else np.longdouble)
        exact = PRIMITIVES[name].value(wide).astype(dtype)
    found, finite = minigrad_fast.run(name, [x], {}), np.isfinite(exact)
    np.testing.assert_array_equal(found[~finite], exact[~finite])
    np.testing.assert_array_max_ulp(found[finite], exact[finite], 4)
