import pytest

import minigrad as mg
import minigrad.nn.functional as F
from minigrad import nn
from tests.nn.against_torch import assert_same

pytestmark = pytest.mark.usefixtures("backend")


def weights_of(module):
    return {name: p.detach() for name, p in module.named_parameters()}


def tied():
    net = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    net[1].weight = nn.init.ones_(net[0].weight)
    return net


def test_per_example_gradients_equal_backward_on_each():
    net = nn.Sequential(
        *(nn.Conv2d(1, 2, 3), nn.MaxPool2d(2), nn.Flatten(), nn.LayerNorm(8), nn.Linear(8, 3))
    ).double()
    images, labels = mg.randn(3, 1, 6, 6).double(), mg.tensor([2, 0, 1])

    def loss(weights, x, y):
        return F.cross_entropy(mg.functional_call(net, weights, x[None]), y[None])

    gradients = mg.vmap(mg.grad(loss), in_dims=(None, 0, 0))(weights_of(net), images, labels)
    for i in range(3):
        net.zero_grad()
        loss({}, images[i], labels[i]).backward()
        assert_same([g[i] for g in gradients.values()], [p.grad for p in net.parameters()])


def test_tied_weights_are_replaced_together():
    net, x, w = tied(), mg.ones(1), mg.full((1, 1), 3.0)
    assert mg.functional_call(net, {"1.weight": w}, x, strict=True).item() == 9
    assert mg.functional_call(net, {"1.weight": w}, x, tie_weights=False).item() == 3
    with pytest.raises(ValueError, match="are tied"):
        mg.functional_call(net, {"0.weight": w, "1.weight": w + 1}, x)


def test_given_buffers_are_updated_and_the_modules_are_not():
    layer = nn.BatchNorm1d(1)
    buffers = {name: x.clone() for name, x in layer.named_buffers()}
    mg.functional_call(layer, (weights_of(layer), buffers), kwargs={"input": mg.ones(2, 1)})
    assert buffers["running_mean"].item() == pytest.approx(0.1)
    assert layer.running_mean.item() == 0


def test_the_module_is_restored_after_an_error():
    layer = nn.Linear(2, 2)
    weight = layer.weight
    with pytest.raises(RuntimeError, match=r"\(5, 5\)"):
        mg.functional_call(layer, {"weight": mg.ones(5, 5)}, mg.ones(2))
    assert layer.weight is weight is next(layer.parameters())


def test_under_jit_it_compiles_once():
    net = tied()
    compiled = mg.jit(lambda w: mg.functional_call(net, {"0.weight": w}, mg.ones(1)))
    assert [compiled(mg.full((1, 1), w)).item() for w in (2.0, 3.0, 4.0)] == [4, 9, 16]
    assert compiled.compilations == 1


def test_a_compiled_part_sees_the_given_weights():
    net = nn.Module()
    net.inner = tied()
    net.forward = mg.jit(net.inner)
    assert net(mg.ones(1)).item() == 1
    assert mg.functional_call(net, {"inner.0.weight": mg.full((1, 1), 3.0)}, mg.ones(1)).item() == 9
    assert net(mg.ones(1)).item() == 1


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"wieght": mg.ones(1, 1)}, RuntimeError, "wieght"),
        ({"weight": mg.ones(1, 1)}, RuntimeError, "bias"),
        ({"weight": 1.0}, TypeError, "weight.*not float"),
        ([{"bias": mg.ones(1)}] * 2, ValueError, "more than one dict"),
    ],
)
def test_bad_input_is_named(given, error, message):
    with pytest.raises(error, match=message):
        mg.functional_call(nn.Linear(1, 1), given, mg.ones(1), strict=True)


def test_a_buffer_that_forward_replaces_goes_back_to_the_caller():
    class Counter(nn.Module):
        def forward(self):
            self.count = self.count + 1

    counter, buffers = Counter(), {"count": mg.tensor(5)}
    counter.register_buffer("count", mg.tensor(0))
    mg.functional_call(counter, buffers)
    assert (buffers["count"].item(), counter.count.item()) == (6, 0)
