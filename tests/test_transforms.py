"""The transforms, held against torch.func: each case is written once, for either library."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.core import tree
from tests.compiler.programs import assert_same

pytestmark = pytest.mark.usefixtures("backend")


def library(module, func):
    numbers = np.random.default_rng(0)
    names = ("grad", "vjp", "jvp", "vmap", "jacrev", "jacfwd", "hessian", "functional_call")
    return SimpleNamespace(
        **{name: getattr(func, name) for name in names},
        m=module,
        draw=lambda *shape: module.tensor(np.array(numbers.normal(size=shape))),
    )


def both(case):
    torch = pytest.importorskip("torch")
    return case(library(mg, mg)), case(library(torch, torch.func))


def layer(p, x):
    return (x @ p["w"] + p["b"][0]).tanh() * p["b"][1]


def loss(p, x):
    return layer(p, x).square().sum()


def with_aux(f):
    return lambda p, x: (f(p, x), {"twice": x * 2, "more": [p["w"].sum()]})


def nested(p, x):
    return {"y": layer(p, x), "rest": (x.sum(), p["w"][0] * 2)}


def point(t, *batch):
    return {"w": t.draw(3, 2), "b": [t.draw(2), t.draw()]}, t.draw(*batch, 3)


def pulled_back(t):
    value, pullback, aux = t.vjp(with_aux(nested), *point(t), has_aux=True)
    cotangents = [tree.tree_map(lambda y: t.draw(*y.shape), value) for _ in range(2)]
    return value, aux, [pullback(g) for g in cotangents]


def gradient_of_a_gradient_on_the_tape(t):
    p, x = point(t)
    x.requires_grad_()
    t.grad(loss)(p, x)["w"].square().sum().backward()
    return x.grad


def writes_to_a_mapped_argument(t):
    x, y = t.draw(3, 5), t.draw(5, 3)
    result = t.vmap(lambda a, b: a.mul_(b) + 1, (1, 0), chunk_size=2)(x, y)
    return result, x, t.vmap(lambda a: a[0].add_(1))(y), y


def no_grad_inside_and_outside(t):
    def f(x):
        with t.m.no_grad():
            scale = x * 2
        return (scale * x).sum()

    with t.m.no_grad():
        return t.grad(f)(t.draw(3))


CASES = {
    "grad": lambda t: t.grad(loss)(*point(t)),
    "grad argnums": lambda t: [t.grad(loss, n)(*point(t)) for n in (1, -1, (1, 0), (0,))],
    "grad aux": lambda t: t.grad(with_aux(loss), has_aux=True)(*point(t)),
    "grad keywords": lambda t: t.grad(loss)(point(t)[0], x=t.draw(3)),
    "grad unused": lambda t: t.grad(lambda a, b: a.sum(), (0, 1))(t.draw(2), t.draw(3)),
    "grad of a constant": lambda t: t.grad(lambda a: t.draw())(t.draw(2)),
    "third derivative": lambda t: t.grad(t.grad(t.grad(lambda x: x.sin() * x)))(t.draw()),
    "vjp": pulled_back,
    "jvp": lambda t: t.jvp(with_aux(nested), point(t), point(t), has_aux=True),
    "jvp of a constant": lambda t: t.jvp(lambda x: t.draw(2), (t.draw(),), (t.draw(),)),
    "vmap": lambda t: t.vmap(nested, (None, 0))(*point(t, 4)),
    "vmap in_dims": lambda t: t.vmap(layer, ({"w": -1, "b": [None, 0]}, 1))(
        {"w": t.draw(3, 2, 4), "b": [t.draw(2), t.draw(4)]}, t.draw(3, 4)
    ),
    "vmap out_dims": lambda t: t.vmap(nested, (None, 0), {"y": -1, "rest": (0, None)})(
        *point(t, 4)
    ),
    "vmap chunks": lambda t: t.vmap(nested, (None, 0), chunk_size=2)(*point(t, 5)),
    "vmap keywords": lambda t: t.vmap(lambda x, k: x * k)(t.draw(2, 3), k=t.draw(3)),
    "vmap plain values": lambda t: t.vmap(lambda x, n: x**n, (0, None))(t.draw(3), 2),
    "vmap of vmap": lambda t: t.vmap(t.vmap(t.m.dot, (None, 1)), (0, None), 1)(
        t.draw(2, 3), t.draw(3, 4)
    ),
    "vmap indexing": lambda t: t.vmap(t.grad(lambda x, i: x[i].square().sum()))(
        t.draw(2, 3), t.m.tensor([[0, 0], [2, -2]])
    ),
    "vmap writes": writes_to_a_mapped_argument,
    "vmap of grad": lambda t: t.vmap(t.grad(loss), (None, 0))(*point(t, 4)),
    "jacrev": lambda t: t.jacrev(nested, (0, 1))(*point(t)),
    "jacrev aux": lambda t: t.jacrev(with_aux(layer), has_aux=True, chunk_size=3)(*point(t, 2)),
    "jacfwd": lambda t: t.jacfwd(nested, (0, 1))(*point(t)),
    "jacfwd aux": lambda t: t.jacfwd(with_aux(layer), 1, has_aux=True)(*point(t, 2)),
    "hessian": lambda t: t.hessian(loss, (0, 1))(*point(t)),
    "jacrev of jacfwd": lambda t: t.jacrev(t.jacfwd(layer, 1))(*point(t)),
    "vmap of hessian": lambda t: t.vmap(t.hessian(loss, 1), (None, 0))(*point(t, 2)),
    "tape around grad": gradient_of_a_gradient_on_the_tape,
    "no_grad": no_grad_inside_and_outside,
}


@pytest.mark.parametrize("name", CASES)
def test_against_torch(name):
    ours, theirs = both(CASES[name])
    assert_same(ours, theirs)
    compiled = mg.jit(lambda: CASES[name](library(mg, mg)))
    assert_same(compiled(), theirs)


def parameters_of(t, model):
    return {name: t.draw(*p.shape) * 0.2 for name, p in model.named_parameters()}


def test_per_example_gradients_of_lenet():
    def case(t):
        n = t.m.nn
        model = n.Sequential(
            *(n.Conv2d(1, 6, 5), n.ReLU(), n.MaxPool2d(2)),
            *(n.Conv2d(6, 16, 5), n.ReLU(), n.MaxPool2d(2), n.Flatten()),
            *(n.Linear(256, 120), n.ReLU(), n.Linear(120, 84), n.ReLU(), n.Linear(84, 10)),
        )

        def one(p, image, label):
            logits = t.functional_call(model, p, (image[None],))
            return n.functional.cross_entropy(logits, label[None])

        batch = t.draw(3, 1, 28, 28), t.m.tensor([1, 7, 7])
        return t.vmap(t.grad(one), (None, 0, 0))(parameters_of(t, model), *batch)

    assert_same(*both(case))


def test_hessian_vector_product_of_an_mlp():
    def case(t):
        n = t.m.nn
        model = n.Sequential(n.Linear(4, 8), n.Tanh(), n.Linear(8, 8), n.GELU(), n.Linear(8, 3))
        x, y = t.draw(5, 4), t.m.tensor([0, 1, 2, 1, 0])
        gradient = t.grad(lambda p: n.functional.cross_entropy(t.functional_call(model, p, x), y))
        return t.jvp(gradient, (parameters_of(t, model),), (parameters_of(t, model),))

    assert_same(*both(case))


def test_vmap_runs_as_many_operations_for_any_batch():
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.MaxPool2d(2), nn.Flatten())
    one = mg.grad(lambda image, i: model(image[None])[0, i])
    sizes = {
        len(mg.trace(mg.vmap(one), mg.ones(n, 1, 6, 6), mg.ones(n).long())._graph.steps)
        for n in (2, 50)
    }
    assert len(sizes) == 1


def test_value_and_grad():
    (value, aux), gradient = mg.value_and_grad(lambda x: (x * x, "a"), has_aux=True)(mg.tensor(3.0))
    assert (value.item(), aux, gradient.item()) == (9, "a", 6)


def forward(f):
    return lambda x: mg.jvp(f, (x,), (mg.ones_like(x),))[1]


@pytest.mark.parametrize("outer", [mg.grad, forward])
@pytest.mark.parametrize("inner", [mg.grad, forward])
def test_nested_derivatives_are_not_confused(outer, inner):
    one = mg.tensor(1.0)
    assert outer(lambda x: x * inner(lambda y: x + y)(one))(one).item() == 1


@pytest.mark.parametrize("wrapper", [lambda f: f, mg.jit])
def test_randomness(wrapper):
    def draws(**options):
        return wrapper(mg.vmap(lambda x: x + mg.rand(2), **options))(mg.zeros(4, 2))

    with pytest.raises(RuntimeError, match="randomness="):
        draws()
    assert len(set(draws(randomness="same").flatten().tolist())) == 2
    assert len(set(draws(randomness="different", chunk_size=3).flatten().tolist())) == 8
    inner = mg.vmap(lambda x: x + mg.randn(()), randomness="different")
    for mode, count in [("same", 3), ("different", 6)]:
        grid = wrapper(mg.vmap(inner, randomness=mode))(mg.zeros(2, 3))
        assert len(set(grid.flatten().tolist())) == count


@pytest.mark.parametrize("transform", [mg.grad, forward, mg.vmap])
@pytest.mark.parametrize(
    "use", [mg.sin, mg.Tensor.tolist, lambda x: x.softmax(0), mg.jit(mg.sin), mg.grad(mg.sum)]
)
def test_a_tracer_that_escapes_is_an_error(transform, use):
    kept = []
    transform(lambda x: kept.append(x * 2) or x.sum())(mg.ones(2, 2))
    with pytest.raises(RuntimeError, match="which has ended"):
        use(kept[0])


@pytest.mark.parametrize("transform", [mg.grad, forward, mg.vmap])
def test_a_tracer_cannot_be_written_outside(transform):
    outside = mg.zeros(())
    with pytest.raises(RuntimeError, match="from outside"):
        transform(lambda x: outside.copy_(x.sum()))(mg.ones(2))
    assert (outside + 1).item() == 1 and mg.is_grad_enabled()


@pytest.mark.parametrize("transform", [mg.grad, forward])
def test_a_write_to_a_differentiated_argument_is_refused(transform):
    with pytest.raises(RuntimeError, match="changed in place"):
        transform(lambda x: x.mul_(2).sum())(mg.ones(2))


def test_results_do_not_share_memory_with_each_other():
    a, b = mg.grad(lambda a, b: (a + b).sum(), (0, 1))(mg.ones(2), mg.ones(2))
    a += 1
    assert (a.tolist(), b.tolist()) == ([2, 2], [1, 1])


def test_empty_inputs():
    assert mg.vmap(lambda x: x.sum())(mg.ones(0, 3)).shape == (0,)
    for jacobian in (mg.jacrev, mg.jacfwd):
        assert jacobian(mg.sum)(mg.ones(0)).shape == (0,)
        assert jacobian(lambda x: x[:0])(mg.ones(2)).shape == (0, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: mg.grad(mg.sin)(x), r"one number.*shape \(2,\)"),
        (lambda x: mg.grad(mg.sum)(x.long()), "floating-point"),
        (lambda x: mg.grad(mg.sum)(2.0), "takes a Tensor"),
        (lambda x: mg.grad(mg.argmax)(x), "returns a float"),
        (lambda x: mg.grad(mg.sum, 1)(x), "argnums"),
        (lambda x: mg.grad(mg.dot, (0, -2))(x, x), "argnums"),
        (lambda x: mg.grad(mg.sum, has_aux=True)(x), r"\(result, aux\)"),
        (lambda x: mg.vjp(mg.sin, x)[1](x[:1]), "does not fit"),
        (lambda x: mg.jvp(mg.sin, x, x), "as tuples"),
        (lambda x: mg.jvp(mg.sin, (x,), (x[0],)), "does not fit"),
        (lambda x: mg.vmap(mg.add)(x, x[:1]), r"one batch size.*\[1, 2\]"),
        (lambda x: mg.vmap(mg.add, (0,))(x, x), "in_dims"),
        (lambda x: mg.vmap(mg.add)(x, 1), "in_dims None"),
        (lambda x: mg.vmap(mg.sin, 1)(x), "out of range"),
        (lambda x: mg.vmap(mg.sin, 0, None)(x), "out_dims is None"),
        (lambda x: mg.vmap(lambda v: v.item())(x), "not known inside vmap"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises((RuntimeError, TypeError, ValueError, IndexError), match=message):
        call(mg.ones(2))


@pytest.mark.parametrize("other", [mg.grad, lambda f: mg.jit(mg.grad(f)), forward])
def test_two_threads_inside_transforms_at_once(backend, other):
    meeting, results = threading.Barrier(2, timeout=30), {}

    def work(transform, n):
        def f(x):
            meeting.wait()
            y = x**n
            meeting.wait()
            return y

        with mg.backend(backend), mg.set_grad_enabled(n == 2):
            results[n] = transform(f)(mg.tensor(2.0)).item()

    jobs = [(lambda f: mg.jit(mg.grad(f)), 2), (other, 3)]
    threads = [threading.Thread(target=work, args=job) for job in jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {2: 4, 3: 12}
