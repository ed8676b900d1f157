"""Changing a tensor, as teaching code does it. No write may be lost in silence."""

import copy
import itertools
import math

import numpy as np
import pytest

import minigrad as mg
from minigrad.core.errors import TraceError
from minigrad.ops import linear
from tests.core.counting import address, operations, peak_bytes

pytestmark = pytest.mark.usefixtures("backend", "compiles_exec")


@pytest.fixture
def p():
    """The leaf [1, 2], with the gradient [2, 4]."""
    p = mg.tensor([1.0, 2.0], requires_grad=True)
    (p * p).sum().backward()
    return p


@pytest.mark.parametrize(
    "update",
    [
        "p.data -= 0.5 * p.grad",
        "p.data = p.data - 0.5 * p.grad",
        "p.data.add_(p.grad, alpha=-0.5)",
        "p.data[0] = 0; p.data[1] -= 2",
        "p.detach().copy_(mg.zeros(2))",
        "with mg.no_grad(): p -= 0.5 * p.grad",
        "with mg.no_grad(): p[:] = 0",
        "with mg.no_grad(): p.normal_(0, 0)",
    ],
)
def test_an_update_reaches_the_leaf_and_keeps_it_a_leaf(p, update):
    exec(update, {"p": p, "mg": mg})
    assert (p.tolist(), p.is_leaf, p.requires_grad) == ([0, 0], True, True)
    p.sum().backward()
    assert p.grad.tolist() == [3, 5]


def test_clearing_a_gradient(p):
    kept = p.grad
    p.grad.zero_()
    p.sum().backward()
    assert p.grad is kept and kept.tolist() == [1, 1]
    del p.grad
    (2 * p).sum().backward()
    assert (p.grad.tolist(), kept.tolist()) == ([2, 2], [1, 1])


@pytest.mark.parametrize("write", ["p -= 1", "p[0] = 1", "p[[0]] = 1", "p.view(2, 1).zero_()"])
def test_writing_to_a_leaf_while_recording_is_refused(p, write):
    with pytest.raises(RuntimeError, match="no_grad"):
        exec(write, {"p": p})
    assert p.tolist() == [1, 2]


@pytest.mark.parametrize("write", ["view *= 3", "view[0] = 3", "view[[0]] = 3"])
def test_a_view_taken_under_no_grad_takes_writes_only_there(p, write):
    with mg.no_grad():
        view = (p * 1).requires_grad_()[:1]
    with pytest.raises(RuntimeError, match="taken under no_grad"):
        exec(write, {"view": view})
    with mg.no_grad():
        exec(write, {"view": view})
    assert view.tolist() == [3]


@pytest.mark.parametrize("part", [slice(1), slice(None)])
def test_retain_grad_follows_a_view_whose_base_is_written_to(p, part):
    y = p * 2
    view = y[part]
    view.retain_grad()
    y.retain_grad()
    y *= 3
    (view.sum() + y.sum()).backward()
    assert (view.grad[0].item(), y.grad[0].item()) == (1, 2)


def test_a_shallow_copy_shares_memory(p):
    copy.copy(p).data[0] = 9
    assert p.tolist() == [9, 2]


def test_counting_and_masking():
    counts = mg.zeros(2, 3, dtype=mg.int32)
    for i, j in mg.tensor([[0, 1], [1, 2], [0, 1]]):
        counts[i, j] += 1
    assert counts.tolist() == [[0, 2, 0], [0, 0, 1]]
    d = counts.float()
    d[range(2), mg.tensor([1, 0])] -= 1
    d[d < 0.5] = -math.inf
    assert d.exp().sign().tolist() == [[0, 1, 0], [0, 0, 1]]


def test_writes_inside_a_graph(p):
    out = p.exp()
    out += p
    out.masked_fill_(mg.tensor([False, True]), 0)
    buffer = mg.zeros(3, 2)
    for i in range(3):
        buffer[i] = out * i
    p.grad = None
    buffer.sum().backward()
    assert p.grad.tolist() == pytest.approx([3 * (math.e + 1), 0])


def test_overwriting_with_constants_leaves_a_gradient_of_zero(p):
    p.grad = None
    (p * 2).zero_().sum().backward()
    assert p.grad.tolist() == [0, 0]


def test_of_two_writes_to_one_element_the_last_gets_the_gradient(p):
    x, p.grad = mg.zeros(1), None
    x[[0, 0]] = p
    x.sum().backward()
    assert (x.tolist(), p.grad.tolist()) == ([2], [0, 1])


def test_writes_through_views():
    x = mg.zeros(2, 2)
    x[0][1] = 5
    x.view(-1)[3] += 1
    row = x[1]
    row += 1
    assert x.tolist() == [[0, 5], [1, 2]]
    v = x.view(-1)
    x[0, 0] = 9
    v[3] = 0
    assert (x.tolist(), v.tolist(), row.tolist()) == ([[9, 5], [1, 0]], [9, 5, 1, 0], [1, 0])


def test_a_write_may_read_what_it_overwrites():
    x = mg.arange(4)
    x[1:] = x[:-1]
    x[[3, 2]] = x[:2]
    square = x.view(2, 2)
    square += square.T + 1
    assert x.tolist() == [1, 1, 1, 1]


def test_a_long_chain_of_views_is_one_view():
    x = v = mg.zeros(3000)
    for _ in range(2999):
        v = v[1:]
    v += 1
    assert x.nonzero().tolist() == [[2999]]


COPIES = """x.clone(); x.flip(0); x.repeat(1, 1); x.T.reshape(-1); x.T.contiguous(); x[[0, 1]]
    mg.cat([x]); mg.stack([x]); x.roll(0); x.roll(0, 0); x + 0; x ** 1; x.sum(()); x[0, 0].sum()
    mg.tensor(x); x.to(copy=True); x.long().floor(); x[:1].prod(0); x[0, 0].max(0).values"""


@pytest.mark.parametrize("make", [mg.tensor, mg.from_numpy])
@pytest.mark.parametrize("code", [c.strip() for c in COPIES.replace("\n", ";").split(";")])
def test_a_copy_shares_nothing(code, make):
    x = make(np.ones((2, 2), np.float32))
    first, second = eval(code), eval(code)
    before = second.tolist()
    first.numpy()[...] = 7
    assert x.tolist() == [[1, 1], [1, 1]]
    x.numpy()[...] = 8
    assert second.tolist() == before


def test_swapping_data_and_back(p):
    old, other = p.data, mg.zeros(2)
    p.data = other
    other[0] = 7
    assert p.tolist() == [7, 0]
    p.data = old
    assert p.tolist() == [1, 2]


def test_data_may_become_a_view(p):
    flat = mg.zeros(4)
    p.data = flat[1:3]
    flat += 1
    p.data -= p.grad
    assert (p.tolist(), flat.tolist()) == ([-1, -3], [1, -1, -3, 1])
    p.grad = None
    (p[1:] * p[:1]).sum().backward()
    assert p.grad.tolist() == [-3, -1]


def test_a_view_older_than_an_assignment_to_data_stays_with_the_old_memory(p):
    old, view = p.data, p.data[:1]
    p.data = mg.zeros(2)
    view += 5
    assert (p.tolist(), old.tolist(), view.tolist()) == ([0, 0], [6, 2], [6])


def test_such_a_view_cannot_be_written_to_inside_a_graph(p):
    y = p * 2
    view = y[:1]
    y.data = mg.zeros(2)
    with pytest.raises(RuntimeError, match="take it again"):
        view += p[:1]


@pytest.mark.parametrize("take", [lambda a: a, lambda a: a.T, lambda a: a[::-1, 1:]])
def test_numpy_and_tensor_see_each_others_writes(take):
    array = take(np.zeros((3, 3), np.float32))
    first, second = mg.from_numpy(array), mg.from_numpy(array)
    first += 1
    array[0, 0] = 5
    second[[1], 1] = 7
    assert first.tolist() == second.tolist() == array.tolist()
    assert array.sum() == array.size + 10


def test_an_array_from_numpy_method_follows_the_tensor():
    x = mg.zeros(2)
    before, array = x.clone(), x.numpy()
    x += 1
    array[0] = 5
    assert (x.tolist(), array.tolist(), before.tolist()) == ([5, 1], [5, 1], [0, 0])


def test_memory_that_cannot_take_a_write_refuses_it():
    array = np.zeros(2)
    array.flags.writeable = False
    for write in (lambda x: x.add_(1), lambda x: x.__setitem__(0, 1)):
        with pytest.raises(RuntimeError, match="read-only"):
            write(mg.from_numpy(array))
    with pytest.raises(RuntimeError, match="expanded"):
        mg.zeros(1).expand(3).add_(mg.arange(3))


def test_a_transform_cannot_write_its_values_outside():
    outside = mg.zeros(2)
    for transform in (mg.grad, mg.vmap):
        with pytest.raises(TraceError, match="outside"):
            transform(lambda x: outside.__setitem__(0, x.sum()))(mg.ones(2))
    assert outside.tolist() == [0, 0]


@pytest.mark.parametrize(
    "code",
    [
        "x[i] += v; x[i, i] = 5; r = x",
        "r = x[i]; r += v",
        "r = x[i]; r.mul_(v); r[0] = 7",
        "x[i][1:] = v[1:]; r = x",
        "r = x[i]; x *= v",
        "r = x[:, i]; s = r[1:]; x[1] = v; r = s * r[:2]",
        "r = x[i]; i += 1; r -= v; x[i], x[i - 1] = x[i - 1], x[i]",
        "r = x[i][i]; r += v.sum()",
        "r = x[i]; r.data += 1; r = r * v",
    ],
)
def test_a_row_at_a_traced_index_is_as_good_as_a_view(code):
    def run(x, v, i):
        names = {"x": x * 1, "v": v, "i": i.clone()}
        exec(code, names)
        total = (names["r"] ** 2).sum() + (names["x"] ** 3).sum()
        return [total, *mg.autograd.grad(total, (x, v))]

    x, v = mg.randn(3, 3).double().requires_grad_(), mg.randn(3).double().requires_grad_()
    for got, want in zip(mg.jit(run)(x, v, mg.tensor(1)), run(x, v, mg.tensor(1)), strict=True):
        assert mg.allclose(got, want)


def test_a_row_that_each_example_picks_can_be_written_to():
    def bump(x, i):
        x = x.clone()
        row = x[i]
        row += 1
        return x

    assert mg.vmap(bump)(mg.zeros(2, 2), mg.tensor([1, 0])).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    "write",
    ["out[:, i] = h", "out[mg.arange(4), i] = h", "out[:, i] = h + out[:, i - 1].detach() * w"],
)
def test_filling_a_tensor_inside_a_graph_copies_it_neither_way(write):
    steps, w = 60, mg.full((64,), 0.5, requires_grad=True)
    code, out = compile(write, "", "exec"), mg.zeros(4, steps, 64)

    def fill():
        for i in range(steps):
            exec(code, {"out": out, "i": i, "h": w * i, "w": w, "mg": mg})
            places.add(address(out))
        out.sum().backward()

    places = set()
    with operations() as names:
        assert peak_bytes(fill) < 12 * out.numel() * 4
    assert len(places) <= 2 and "overwrite" not in names
    extra = out[:, :-1].sum((0, 1)) if "detach" in write else 0
    assert mg.allclose(w.grad, mg.full((64,), 4.0 * sum(range(steps))) + extra)


def test_a_gradient_that_others_hold_is_not_cleared_by_a_write():
    w, seen = mg.ones(2, requires_grad=True), []
    out = w * 2
    other = w * 3
    out[0] = w[1]
    out.register_hook(seen.append)
    out[1] = 5
    out[0] += w[0]
    g = mg.tensor([1.0, 10.0])
    for _ in range(2):
        (out + other).backward(g, retain_graph=True)
    assert w.grad.tolist() == [8, 62] and g.tolist() == [1, 10] and seen[0].tolist() == [1, 0]


@pytest.mark.parametrize(
    "body",
    [
        "state[:, 3] = x; y = state.sum(1)",
        "state[:, i] = x; state[0, 0] += 1; y = state[:, i - 1] * 2",
    ],
)
def test_a_compiled_write_to_a_part_is_made_in_place(body, backend):
    def stepper(state):
        def step(x, i):
            names = {"state": state, "x": x, "i": i}
            exec(code, names)
            return names["y"]

        return step

    code, ours, theirs = compile(body, "", "exec"), mg.zeros(2, 500, 8), mg.zeros(2, 500, 8)
    compiled, eager, places = mg.jit(stepper(ours)), stepper(theirs), set()
    for i in mg.arange(1, 5):
        x = mg.randn(2, 8)
        assert mg.equal(compiled(x, i), eager(x, i)) and mg.equal(ours, theirs)
        places.add(address(ours))
    stage = compiled.stages(x, i)["buffers"]
    assert stage.peak_memory < 1000 and (len(places) == 1 or backend == "reference")
    if "i" in body:
        with pytest.raises(IndexError, match="500"):
            compiled(x + 1, mg.tensor(500))
        assert mg.equal(ours, theirs)


@pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "compiled"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_batch_from_a_view_does_not_copy_the_view(order, wrap):
    array = np.arange(400_000, dtype=np.float32).reshape(-1, 8).copy(order)
    table, index = mg.from_numpy(array)[:, :-1], mg.tensor([5, -1, 17])
    pick = wrap(lambda index: table[index])
    assert pick(index).tolist() == array[[5, -1, 17], :-1].tolist()
    assert peak_bytes(lambda: pick(index)) < array.nbytes / 20
    assert mg.jit(lambda index: table[index]).stages(index)["buffers"].peak_memory < 2000


ROW_WRITES = [
    "b[i] = r",
    "b[i] = b[i - 1] + r",
    "b[i] = b[i - 1]",
    "b[i] += r",
    "b[i][0] = 1",
    "b[i, 0] += 1",
    "b.view(-1)[i] = 1",
    "b.T[:, i] = r",
    "b[[i]] = r",
    "b[[i], [0]] += 1",
    "b[[i], 0] = 1",
    "b[[i], :2] = 1",
    "b[:2, :1][[0]] = 1",
    "b.T[:, [i]] = 1",
    "b.data[i] = r",
    "b[i] = b[[i - 1]][0]",
    "b[i, 1] = b[[i - 1], 0][0]",
    "kept = b[i - 1]; b[i] = r",
]


@pytest.mark.parametrize("start", ["mg.zeros(60_000, 4)", "mg.ones(240_000).exp().view(-1, 4)"])
@pytest.mark.parametrize("write", ROW_WRITES)
def test_writing_a_row_costs_a_row(start, write):
    b = eval(start)
    names, code = {"b": b, "r": mg.ones(4), "i": 1}, compile(write, write, "exec")
    exec(code, names)
    place = address(b)
    for names["i"] in (2, 3, 59_999):
        assert peak_bytes(lambda: exec(code, names)) < 30_000  # half a byte for each row of b
        assert address(b) == place


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))), ids=str)
@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 2, 2), (1, 3, 1)], ids=str)
def test_views_of_a_value_that_lies_in_another_order(backend, shape, axes):
    """Attention's result is such a value, and models turn it back and reshape it."""
    array = np.arange(float(np.prod(shape))).reshape(shape)
    x = linear.permute(mg.tensor(array), axes=(1, 0, 2))
    array = np.ascontiguousarray(array.transpose(1, 0, 2))
    view, flat = x.permute(axes), x.permute(axes).reshape(-1)
    assert view.tolist() == array.transpose(axes).tolist()
    numbers = array.transpose(axes).reshape(-1)
    assert flat.tolist() == numbers.tolist()
    for tensor, same in [(x[0], array[0]), (flat[-1:], numbers[-1:])]:
        tensor += 100
        same += 100
    assert (x.tolist(), flat.tolist()) == (array.tolist(), numbers.tolist())


def test_a_reshape_that_copies_is_out_of_numpys_reach():
    array = np.arange(6.0).reshape(2, 3)
    flat = mg.from_numpy(array).T.reshape(-1)
    array[...] = 0
    flat[0] = 9
    assert flat.tolist() == [9, 3, 1, 4, 2, 5] and not array.any()


def test_split_refuses_a_negative_size():
    with pytest.raises(RuntimeError, match=r"sizes \[5, -1\] cannot be negative"):
        mg.ones(4).split([5, -1])
