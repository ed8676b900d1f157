"""On the card, every operation gives the reference's values and gradients."""

import itertools
import math
import warnings

import numpy as np
import pytest

import minigrad as mg
from tests.api import expressions
from tests.compiler import programs
from tests.cuda.card import back, needs_card, on_card
from tests.ops.checks import assert_same, cases, for_each, on_reference, scrambled, with_gradients
from tests.ops.table import OPS

pytestmark = needs_card
ON_ANY_DEVICE = [op for op in OPS if op.name != "random"]  # that entry names the CPU


@for_each(ON_ANY_DEVICE)
def test_eager_agrees_with_reference(op):
    large = cases(op, op.dtypes[:1], large=2)
    for function, arrays, draw in [*cases(op, small=3, medium=2), *large]:
        both, arrays = with_gradients(function, draw), scrambled(arrays, draw)
        assert_same(back(both(*map(on_card, arrays))), on_reference(both, arrays), arrays)


@for_each(ON_ANY_DEVICE)
def test_jit_agrees_with_reference(op):
    large = cases(op, op.dtypes[:1], large=1)
    for function, arrays, draw in [*cases(op, small=2, medium=1), *large]:
        both = with_gradients(function, draw)
        compiled = mg.jit(both)
        for operands in (arrays, scrambled(arrays, draw)):  # the second call replays the graph
            got = compiled(*map(on_card, operands))
            assert_same(back(got), on_reference(both, operands), operands)


@for_each([op for op in ON_ANY_DEVICE if "float32" in op.dtypes])
def test_bfloat16_agrees_with_reference(op):
    for function, arrays, _ in cases(op, ["float32"], small=1, medium=1, large=1):
        narrow = [a.astype(mg.bfloat16) if a.dtype == mg.float32 else a for a in arrays]
        got, want = function(*map(on_card, narrow)).cpu(), on_reference(function, narrow)
        assert got.dtype == want.dtype
        assert_same([got.double()], [want.double()], arrays, tolerance=2**-7)


@pytest.mark.parametrize("seed", range(24))
def test_random_programs_under_transforms(seed):
    function, xs = programs.random_function(seed, mixed=seed % 2)

    def everything(*xs):
        gradient = mg.grad(programs.scalar_of(function), (0, 1, 2))
        stacks = [mg.stack([x, x * 0.5]) for x in xs]
        return [*function(*xs), *mg.vmap(gradient)(*stacks), *mg.jvp(gradient, xs, xs)[1]]

    want, there = everything(*xs), [x.cuda() for x in xs]
    for got in (everything(*there), mg.jit(everything)(*there)):
        programs.assert_same(back(got), want, 2e-4 if seed % 2 else 1e-9)


def outcome(code, arrays, device):
    inputs = {name: mg.tensor(a, device=device) for name, a in arrays.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            result = eval(code, {"m": mg, "np": np, "inf": math.inf, **inputs})
        except (RuntimeError, ValueError, TypeError, IndexError, ArithmeticError) as error:
            return type(error)
    return list(result) if isinstance(result, (list, tuple)) else [result]


NAMES_THE_CPU = ("m.tensor(", "m.zeros(", "cpu", "numpy")
CODES = [
    code
    for name in ("UNARY", "REDUCTIONS", "SHAPING", "SCATTERING", "UNTIED", "BINARY", "PRODUCTS")
    for code in getattr(expressions, name)
    if not any(word in code for word in NAMES_THE_CPU)
]


@pytest.mark.parametrize("code", CODES)
def test_a_tensor_function_does_what_it_does_on_the_cpu(code):
    for shape, dtype in itertools.product([(), (2, 0), (3, 3)], ["float32", "int64"]):
        arrays = {name: expressions.data(shape, dtype, seed) for seed, name in enumerate("xy")}
        got, want = outcome(code, arrays, "cuda"), outcome(code, arrays, "cpu")
        if isinstance(got, type) or isinstance(want, type):
            assert got is want
            continue
        for a, b in zip(got, want, strict=True):
            if mg.is_tensor(b):
                assert a.is_cuda
                np.testing.assert_allclose(a.cpu(), b, 1e-5, 1e-6, strict=True)
            else:
                assert a == b
