import inspect

import numpy as np
import pytest

import minigrad as mg
import minigrad.nn.functional as F
from benchmarks.gated_block import BLOCKS, bytes_held
from minigrad import nn
from minigrad.core.errors import ShapeError
from minigrad.nn.functional import gated

composed = BLOCKS["composed"]


def make_inputs(shape=(2, 5, 4), dtype=mg.float64):
    d = shape[-1]
    matrices = [mg.randn(*s) / d**0.5 for s in [(d, d)] * 3 + [(d, 2 * d), (2 * d, d)]]
    gains = [1 + 0.3 * mg.randn(d) for _ in range(4)]
    return [v.to(dtype).requires_grad_() for v in (mg.randn(*shape), *matrices, *gains)]


def assert_close(found, expected, tolerance=1e-9):
    for a, b in zip(found, expected, strict=True):
        a, b = a.detach().numpy(), b.detach().numpy()
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        assert abs(a - b).max(initial=0) <= tolerance * abs(b).max(initial=0)


def value_and_gradients(block, inputs, dy):
    y = block(*inputs)
    return [y, *mg.autograd.grad(y, [v for v in inputs if v.requires_grad], dy)]


@pytest.mark.parametrize(("dtype", "tolerance"), [(mg.float64, 1e-9), (mg.float32, 1e-4)])
@pytest.mark.parametrize(
    "shape", [(3, 37, 24), (7, 5), (2, 3, 4, 6), (2, 1, 3), (0, 3, 4), (2, 0, 4)]
)
def test_fused_agrees_with_composed(backend, shape, dtype, tolerance):
    inputs, dy = make_inputs(shape, dtype), mg.randn(*shape, dtype=dtype)
    assert_close(
        *(value_and_gradients(b, inputs, dy) for b in (F.fused_block, composed)), tolerance
    )


def test_fused_agrees_with_pytorch(backend):
    torch = pytest.importorskip("torch")
    inputs, dy = make_inputs(), mg.randn(2, 5, 4, dtype=mg.float64)
    theirs = [torch.tensor(v.detach().numpy(), requires_grad=True) for v in inputs]
    x, wa, wb, wo, wf1, wf2, g1, g2, g3, g4 = theirs
    silu, rms_norm = torch.nn.functional.silu, torch.nn.functional.rms_norm
    xn, states = rms_norm(x, (4,), g1, 0.01), [0]
    for row in xn.unbind(1):
        states.append((row @ wa).sigmoid() * states[-1] + row @ wb)
    mid = x + silu(torch.stack(states[1:], 1) * g2) @ wo
    y = mid + (silu(rms_norm(mid, (4,), g3, 0.01) @ wf1) @ wf2) * g4
    expected = [y, *torch.autograd.grad(y, theirs, torch.tensor(dy.numpy()))]
    assert_close(value_and_gradients(lambda *v: F.fused_block(*v, 0.01), inputs, dy), expected)


@pytest.mark.parametrize("wanted", [{0}, {2, 9}, set(range(1, 10))])
def test_only_some_inputs_need_gradients(backend, wanted):
    inputs = [v.requires_grad_(i in wanted) for i, v in enumerate(make_inputs())]
    dy = mg.randn(4, 5, 2, dtype=mg.float64).permute(2, 1, 0)
    assert_close(*(value_and_gradients(b, inputs, dy) for b in (F.fused_block, composed)))


def test_the_block_is_one_step_from_its_inputs(backend):
    (node,) = F.fused_block(*make_inputs()).grad_fn.parents  # a Function's result, then its call
    assert node.name == "FusedBlock"
    assert [parent.name for parent in node.parents] == ["leaf"] * 10


def test_fused_holds_at_most_half_the_memory():
    with mg.backend("fast"):
        inputs = make_inputs((16, 128, 128), mg.float32)
        fused, whole = (bytes_held(block, inputs) for block in (F.fused_block, composed))
    assert 16 * 128 * 128 * 4 < fused <= whole / 2


def squared(block):
    return lambda *inputs: block(*inputs).square().sum()


def second_derivatives(block, inputs):
    first = mg.autograd.grad(squared(block)(*inputs), inputs, create_graph=True)
    return mg.autograd.grad(sum(g.square().sum() for g in first), inputs)


def compiled_step(block, inputs):
    return mg.jit(lambda: mg.autograd.grad(squared(block)(*inputs), inputs))()


def batched_backward(block, inputs):
    y = block(*inputs)
    return mg.vmap(lambda dy: mg.autograd.grad(y, inputs, dy))(mg.stack([y, y * y]).detach())


USES = {
    "grad": lambda block, v: mg.grad(squared(block), tuple(range(10)))(*v),
    "jvp": lambda block, v: mg.jvp(block, tuple(v), tuple(w.cos() for w in v)),
    "vmap": lambda block, v: [mg.vmap(lambda x: block(x, *v[1:]))(v[0])],
    "per example": lambda block, v: [mg.vmap(mg.grad(squared(block), 1), (0, *[None] * 9))(*v)],
    "hessian": lambda block, v: [mg.hessian(squared(block), 6)(*v)],
    "jit": lambda block, v: value_and_gradients(mg.jit(block), v, v[0].detach()),
    "compiled step": compiled_step,
    "double backward": second_derivatives,
    "batched backward": batched_backward,
    "no_grad": lambda block, v: [mg.no_grad()(block)(*v)],
    "tied weights": lambda block, v: mg.autograd.grad(block(*v[:2], *v[1:2], *v[3:]).sum(), v[1]),
}


@pytest.mark.parametrize("use", USES)
def test_transforms_agree(backend, use):
    inputs = make_inputs()
    assert_close(USES[use](F.fused_block, inputs), USES[use](composed, inputs))


def compare(backward, dtype):
    values = gated.block_forward(*make_inputs((4, 32, 16), dtype))
    dy = mg.randn_like(values["y"])
    gradients = backward(dy, values)
    assert gradients.keys() == values.keys()
    return mg.compare_gradients((values["y"] * dy).sum(), values, gradients)


@pytest.mark.parametrize("dtype", [mg.float32, mg.float64])
def test_every_step_of_the_derivation_is_right(backend, dtype):
    assert compare(gated.block_backward, dtype).passed


@pytest.mark.parametrize("dtype", [mg.float32, mg.float64])
@pytest.mark.parametrize(
    ("right", "wrong", "name"),
    [
        ('d["mid"] = dy + ', 'd["mid"] = ', "mid"),
        ("previous(h)", "h", "a"),
        ("reverse=True", "reverse=False", "b"),
        ("(zy * wf2).sum(0)", "(zy * wf2).mean(0)", "g4"),
    ],
)
def test_a_mistake_in_the_derivation_is_found(backend, dtype, right, wrong, name):
    source, scope = inspect.getsource(gated.block_backward), dict(vars(gated))
    exec(source.replace(right, wrong), scope)
    assert compare(scope["block_backward"], dtype).first_wrong == name


@pytest.mark.parametrize("position", range(1, 10))
def test_a_weight_that_would_broadcast_is_refused(backend, position):
    inputs = make_inputs()
    inputs[position] = inputs[position][..., :1]
    with pytest.raises(ShapeError, match=f"expected {gated.INPUTS[position]} of shape"):
        F.fused_block(*inputs)


def test_other_bad_input(backend):
    x, *weights = make_inputs()
    with pytest.raises(ShapeError, match="T, D"):
        F.fused_block(x[0, 0], *weights)
    with pytest.raises(Exception, match="float32"):
        F.fused_block(x.float(), *weights)
    with pytest.raises(TypeError):
        F.fused_block(np.ones((5, 4)), *weights)
    with pytest.raises(ValueError, match="eps"):
        F.fused_block(x, *weights, eps=-1)
    with pytest.raises(ValueError, match="width"):
        nn.GatedBlock(0)


def test_the_layer_wraps_the_function(backend):
    layer, x = nn.GatedBlock(4, eps=0.1).double(), mg.randn(2, 5, 4, dtype=mg.float64)
    assert tuple(layer.state_dict()) == gated.INPUTS[1:]
    assert repr(layer) == "GatedBlock(width=4, eps=0.1)"
    assert_close([layer(x)], [composed(x, *layer.parameters(), 0.1)])
