import gc
import weakref

import numpy as np
import pytest

import minigrad as mg
from minigrad.autograd import Function, gradcheck, gradgradcheck
from tests.compiler.programs import assert_same

pytestmark = pytest.mark.usefixtures("backend")


class Reversed(Function):
    """The identity, with a derivative of -scale: a rule that is lost shows at once."""

    @staticmethod
    def forward(ctx, x, scale):
        ctx.scale = scale
        return x

    @staticmethod
    def backward(ctx, g):
        return -ctx.scale * g, None

    @staticmethod
    def jvp(ctx, t, _):
        return -ctx.scale * t


class Pair(Function):
    """(exp(x) * w, x * x, argmax), saving inputs, a result, and a tensor on ctx."""

    @staticmethod
    def forward(x, w, label="pair"):
        return x.exp() * w, x * x, x.argmax(), label

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(inputs[0], None, output[0])
        ctx.extra = {"two": mg.full_like(inputs[0], 2)}

    @staticmethod
    def backward(ctx, ga, gb, g_index, g_label):
        x, _, y = ctx.saved_tensors
        return ga * y + gb * ctx.extra["two"] * x, ga * x.exp(), None

    @staticmethod
    def jvp(ctx, tx, tw, _):
        x, _, y = ctx.saved_tensors
        return tx * y + tw * x.exp(), 2 * x * tx, None, None


def function_of(forward, backward=lambda ctx, g: g):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Mine", (Function,), methods).apply


def on_tape(f, **options):
    def gradient(x):
        x = x.detach().clone().requires_grad_()
        return mg.autograd.grad(f(x), x, **options)[0]

    return gradient


def first_of_two(x):
    return mg.stack([x, x + 1])


WAYS = {
    "tape": on_tape,
    "grad": mg.grad,
    "jit(tape)": lambda f: mg.jit(on_tape(f)),
    "tape(jit)": lambda f: on_tape(mg.jit(f)),
    "tape(jit), create_graph": lambda f: on_tape(mg.jit(f), create_graph=True),
    "jit(grad)": lambda f: mg.jit(mg.grad(f)),
    "grad(jit)": lambda f: mg.grad(mg.jit(f)),
    "vmap(grad)": lambda f: lambda x: mg.vmap(mg.grad(f))(first_of_two(x))[0],
    "grad(vmap)": lambda f: mg.grad(lambda x: mg.vmap(f)(first_of_two(x))[0]),
    "tape(vmap)": lambda f: on_tape(lambda x: mg.vmap(f)(first_of_two(x))[0]),
    "grad(vmap(vmap))": lambda f: mg.grad(
        lambda x: mg.vmap(mg.vmap(f))(first_of_two(first_of_two(x)))[0, 0]
    ),
    "jacfwd": mg.jacfwd,
    "jacfwd(vmap)": lambda f: mg.jacfwd(lambda x: mg.vmap(f)(first_of_two(x))[0]),
    "jacrev": mg.jacrev,
    "trace.grad": lambda f: lambda x: mg.trace(f, x).grad()(x),
    "trace.grad.compile": lambda f: lambda x: mg.trace(f, x).grad().compile()(x),
    "tape(trace)": lambda f: lambda x: on_tape(mg.trace(f, x))(x),
    "jacfwd(trace)": lambda f: lambda x: mg.jacfwd(mg.trace(f, x))(x),
    "grad(trace.vmap)": lambda f: (
        lambda x: mg.grad(lambda v: mg.trace(f, x).vmap(0, 2)(first_of_two(v))[0])(x)
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_rule_is_never_lost(way):
    x = mg.tensor([1.0, -2.0, 3.0]).double()
    assert_same(WAYS[way](lambda x: Reversed.apply(x, 3).square().sum())(x), -6 * x)


def paired(x):
    a, b, _, label = Pair.apply(x, x.sum().cos())
    assert label == "pair"
    return (a * b).sum() + a.sum()


def plain(x):
    a = x.exp() * x.sum().cos()
    return (a * x * x).sum() + a.sum()


@pytest.mark.parametrize("way", WAYS)
def test_several_results(way):
    x = mg.randn(3).double()
    assert_same(WAYS[way](paired)(x), mg.grad(plain)(x))


@pytest.mark.parametrize("way", WAYS)
def test_second_derivatives(way):
    x = mg.randn(3).double()
    found = WAYS[way](lambda x: mg.grad(paired)(x).sum())(x)
    assert_same(found, mg.hessian(plain)(x).sum(0))


@pytest.mark.parametrize("wrapper", [lambda f: f, mg.jit])
def test_double_backward_on_the_tape(wrapper):
    x = mg.randn(3).double().requires_grad_()
    assert gradcheck(wrapper(paired), x)
    assert gradgradcheck(wrapper(paired), x)


def test_an_input_that_examples_share_gets_their_sum():
    x, w = mg.randn(4, 3).double(), mg.randn(3).double()
    found = mg.grad(lambda w: mg.vmap(lambda row: Pair.apply(row, w)[0])(x).sum())(w)
    assert_same(found, x.exp().sum(0))


def test_numpy_inside_works_on_the_tape_and_under_grad():
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return mg.from_numpy(np.sin(x.detach().numpy()))

    def backward(ctx, g):
        return mg.from_numpy(g.numpy() * np.cos(ctx.saved_tensors[0].detach().numpy()))

    sine, x = function_of(forward, backward), mg.randn(3).double()
    for way in (on_tape, mg.grad):
        assert_same(way(lambda x: sine(x).sum())(x), x.cos())
    for transform in (mg.jit, mg.vmap):
        with pytest.raises(RuntimeError, match="not known inside"):
            transform(sine)(x)
    with pytest.raises(NotImplementedError, match="static method jvp"):
        mg.jacfwd(sine)(x)


def test_needs_input_grad_and_non_differentiable_results():
    seen = []

    def forward(ctx, a, b, n):
        seen.append(ctx.needs_input_grad)
        constant = a * 0
        ctx.mark_non_differentiable(constant)
        return a * b, constant, a + 1

    def backward(ctx, g, zeros, unused):
        seen.extend([ctx.needs_input_grad, zeros.tolist(), unused.tolist()])
        return g, None, None

    y, constant, _ = function_of(forward, backward)(mg.ones(1, requires_grad=True), mg.ones(1), 2)
    assert y.requires_grad and not constant.requires_grad and "Mine" in repr(y.grad_fn)
    y.backward()
    assert seen == [(True, False, False), (True, False, False), [0], [0]]
    with pytest.raises(RuntimeError, match="already gone through this Mine"):
        y.backward()


def test_nothing_is_recorded_under_no_grad():
    with mg.no_grad():
        assert not Reversed.apply(mg.ones(1, requires_grad=True), 1).requires_grad


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (lambda g: g, "returned 1 value.*must return 2"),
        (lambda g: (g, None, g), "returned 3 value"),
        (lambda g: (g, g), "None for argument 1"),
        (lambda g: (g[:2], None), r"shape \(2,\) at position 0.*\(3,\)"),
        (lambda g: (g.sum(), None), r"shape \(\)"),
        (lambda g: (np.ones(3), None), "Mine.backward.*ndarray"),
    ],
)
def test_what_backward_returns_is_checked(returned, message):
    f = function_of(lambda ctx, x, n: x * n, lambda ctx, g: returned(g))
    with pytest.raises((RuntimeError, TypeError), match=message):
        f(mg.ones(3, requires_grad=True), 2).sum().backward()


def test_a_gradient_is_summed_and_converted_as_in_pytorch():
    x = mg.ones(3, requires_grad=True)
    function_of(lambda ctx, x: x + mg.zeros(2, 3).double())(x).sum().backward()
    assert_same(x.grad, mg.full((3,), 2.0))


def test_backward_may_write_to_its_gradient():
    def backward(ctx, g):
        g[0] = 0
        return g

    x = mg.ones(2, requires_grad=True)
    (function_of(lambda ctx, x: x.clone(), backward)(x) + x).sum().backward()
    assert x.grad.tolist() == [1, 2]


@pytest.mark.parametrize("wrapper", [lambda f: f, mg.jit])
def test_writes_to_arguments_are_not_lost(wrapper):
    def counting(ctx, x, count):
        count += 1
        return x * 2

    count, x = mg.zeros(()), mg.ones(2, requires_grad=True)
    step = wrapper(lambda x: function_of(counting, lambda ctx, g: (g, None))(x, count))
    step(x), step(x)
    assert count.item() == 2

    def doubling(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    def through_the_old_name(x):
        y = x + 1
        function_of(doubling, lambda ctx, g: 7 * g)(y)
        return y.sum()

    total = wrapper(through_the_old_name)(x)
    total.backward()
    assert total.item() == 8 and x.grad.tolist() == [7, 7]
    with pytest.raises(RuntimeError, match="mark_dirty"):
        wrapper(function_of(lambda ctx, x: x.mul_(2)))(x + 1)


def test_writes_in_backward_are_not_lost():
    def forward(ctx, x, log):
        ctx.x, ctx.log = x, log
        return x * 1

    def logging(ctx, g):
        ctx.log.append(g)
        return g, None

    x, log = mg.ones((), requires_grad=True), []
    for _ in range(3):
        function_of(forward, logging)(x, log).backward()
    assert len(log) == 3
    with pytest.raises(RuntimeError, match="changed a saved argument"):
        function_of(forward, lambda ctx, g: (ctx.x.mul_(2), None))(x, log).backward()


def test_backward_sees_the_mask_that_forward_drew_for_each_example():
    def forward(ctx, x):
        ctx.noise = mg.rand(2)
        return x * ctx.noise

    noisy = mg.vmap(function_of(forward, lambda ctx, g: g * ctx.noise), randomness="different")
    y, pullback = mg.vjp(noisy, mg.ones(3, 2))
    assert len(set(y.flatten().tolist())) == 6
    assert_same(pullback(mg.ones(3, 2))[0], y)


def test_rules_may_ask_for_none_and_for_tensors_of_their_own():
    seen = []

    class Both(Function):
        @staticmethod
        def forward(ctx, a, b):
            ctx.set_materialize_grads(False)
            ctx.save_for_backward(a)
            ctx.save_for_forward(b)
            return a * b, a + b

        @staticmethod
        def backward(ctx, g, unused):
            seen.append(unused)
            return None, g * ctx.saved_tensors[0]

        @staticmethod
        def jvp(ctx, t, unused):
            seen.append(unused)
            return t * ctx.saved_tensors[0], t

    two, three = mg.tensor(2.0), mg.tensor(3.0)
    assert mg.grad(lambda b: Both.apply(two, b)[0])(three).item() == 2
    assert mg.jvp(lambda a: Both.apply(a, three)[0], (two,), (two,))[1].item() == 6
    assert seen == [None, None]


def test_a_traced_value_from_a_closure_is_refused():
    def f(x):
        return function_of(lambda ctx, y: y * x)(x).sum()

    with pytest.raises(RuntimeError, match="as an argument of its own"):
        mg.jacfwd(f)(mg.ones(2))


def test_checkpointing_runs_backward_inside_backward():
    w = mg.tensor([2.0], requires_grad=True)

    def forward(ctx, x):
        ctx.save_for_backward(x)
        return (x * w).sin()

    def backward(ctx, g):
        x = ctx.saved_tensors[0].detach().requires_grad_()
        with mg.enable_grad():
            (x * w).sin().backward(g)
        return x.grad

    x = mg.tensor([3.0], requires_grad=True)
    function_of(forward, backward)(x).backward()
    assert_same((x.grad, w.grad), ((x * w).cos() * w, (x * w).cos() * x), 1e-6)


def test_the_graph_is_freed_without_the_collector():
    gc.disable()
    try:
        y = Pair.apply(mg.ones(2, requires_grad=True), mg.ones(2))[0]
        node = weakref.ref(y.grad_fn.parents[0])
        del y
        assert node() is None
    finally:
        gc.enable()


def test_misuse_is_explained():
    with pytest.raises(RuntimeError, match=r"Reversed\.apply"):
        Reversed()(mg.ones(1), 1)
    with pytest.raises(TypeError, match="by position"):
        Reversed.apply(mg.ones(1), scale=1)
    with pytest.raises(TypeError, match="flat tuple"):
        function_of(lambda ctx, x: [x, x])(mg.ones(1))
    with pytest.raises(TypeError, match="vmap is not supported"):
        type("Mine", (Function,), {"vmap": staticmethod(print)})
