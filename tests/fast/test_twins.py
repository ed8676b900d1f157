"""The twins of `minigrad_fast/tape.pyx` build the graph that their definitions build."""

import numpy as np
import pytest

import minigrad as mg
from minigrad.core.reverse import ancestors

pytest.importorskip("minigrad_fast")

STEPS = [
    lambda a, b: a * b,
    lambda a, b: a + b.sum(0),
    lambda a, b: 2 - a / (b * b + 1.5),
    lambda a, b: a.tanh() @ b.T,
    lambda a, b: a.detach() * b,
    lambda a, b: a * (b > 0),
    lambda a, b: (a.double() * b).float(),
    lambda a, b: a[:, :1].expand(3, 3) - b[1],
    lambda a, b: mg.where(a > b, a, 0.5),
    lambda a, b: a.floor() + b[mg.tensor([2, 0, 0])],
]


def outline(result):
    """Each node's name, its parents' places, and which tensors it keeps."""
    nodes = ancestors([result.grad_fn])
    return [
        (node.name, [parent and nodes.index(parent) for parent in node.parents], sorted(node.saved))
        for node in nodes
    ]


def run(backend, seed):
    rng = np.random.default_rng(seed)
    with mg.backend(backend):
        leaves = [mg.tensor(x).float().requires_grad_() for x in rng.normal(size=(2, 3, 3))]
        pool = [*leaves, mg.from_numpy(rng.normal(size=(3, 3)).astype("float32"))]
        for _ in range(8):
            a, b = (pool[i] for i in rng.integers(len(pool), size=2))
            pool.append(STEPS[rng.integers(len(STEPS))](a, b))
        loss = sum(x.sin().sum() for x in pool)
        pool[2].numpy()[...] = 0  # the graph must have kept a copy
        slopes = mg.autograd.grad(loss, leaves, create_graph=True)
        second = (slopes[0] * slopes[1]).sum()
        graph = outline(second)
        second.backward()
    return graph, [x.detach().numpy() for x in (loss, *slopes, *(x.grad for x in leaves))]


@pytest.mark.parametrize("seed", range(20))
def test_random_programs_have_the_same_graph_and_two_derivatives(seed):
    (graph, numbers), (defined, expected) = run("fast", seed), run("reference", seed)
    assert graph == defined
    for found, wanted in zip(numbers, expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4 * np.abs(wanted).max())


VIEWS = [
    lambda x: x.transpose(0, -1),
    lambda x: x.unsqueeze(0).expand(2, *x.shape),
    lambda x: x[1:],
    lambda x: x[..., ::2],
    lambda x: x.chunk(2, -1)[-1],
    lambda x: x.reshape(1, -1) if x.numel() else x,
    lambda x: x.detach(),
]


@pytest.mark.parametrize("is_taped", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_chains_of_views_see_the_same_writes_and_join_the_graph_alike(seed, is_taped):
    def outcome(backend):
        with mg.backend(backend):
            w = mg.tensor(2.0, requires_grad=True)
            chain = [mg.arange(24.0).reshape(2, 3, 4) + (w if is_taped else 0)]
            for k in np.random.default_rng(seed).integers(len(VIEWS), size=5):
                chain.append(VIEWS[k](chain[-1]))
            before = [x.tolist() for x in chain]
            early = sum(x.square().sum() for x in chain)
            chain[0].mul_(w)
            sum((x.sum() for x in chain), early).backward()
            return before, [(x.tolist(), x.stride(), x.requires_grad) for x in chain], w.grad.item()

    assert outcome("fast") == outcome("reference")


@pytest.mark.parametrize("kind", ["plain", "view", "numpy", "detached"])
@pytest.mark.parametrize("source", ["plain", "view", "numpy"])
def test_a_write_reaches_the_same_tensors(kind, source):
    def made(kind, number):
        array = np.full((2, 2), number, "float32")
        whole = mg.from_numpy(array) if kind == "numpy" else mg.tensor(array)
        return array, whole, {"view": whole.T, "detached": whole.detach()}.get(kind, whole)

    def outcome(backend):
        with mg.backend(backend):
            to, new = made(kind, 1), made(source, 2)
            earlier, row = to[2].clone(), to[2][0]
            to[2].copy_(new[2])
            new[0][0, 0], new[2][1, 1] = 3, 4
            return [x.tolist() for x in (*to, *new, earlier, row)]

    assert outcome("fast") == outcome("reference")
    assert outcome("fast")[1] == [[2, 2], [2, 2]]


@pytest.mark.parametrize("number", [0, -0.0, 0.1, 16_777_217, 2**40 + 1, 1e39, float("nan"), True])
@pytest.mark.parametrize("dtype", [mg.float32, mg.float64, mg.int32])
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_number_in_an_operator_is_rounded_alike(number, dtype):
    def outcome(backend):
        with mg.backend(backend):
            x = mg.tensor([3, -1], dtype=dtype)
            try:
                return [(y.dtype, y.numpy().tobytes()) for y in (x * number, number + x)]
            except (OverflowError, RuntimeError, ValueError) as error:
                return str(error)

    assert outcome("fast") == outcome("reference")
