import copy
import pickle

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from tests.nn.against_torch import assert_same, libraries

pytestmark = pytest.mark.usefixtures("backend")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU())
        self.head = nn.Linear(4, 3)

    def forward(self, x):
        return self.head(self.body(x))


def values(module):
    return {name: x.tolist() for name, x in module.state_dict().items()}


def test_names_and_their_order_are_pytorchs():
    def build(lib):
        nn, root = lib.nn, lib.nn.Module()
        root.register_buffer("mask", lib.ones(2))
        root.register_buffer("cache", lib.ones(2), persistent=False)
        root.blocks = nn.ModuleList([nn.Linear(2, 2), nn.BatchNorm1d(2)])
        root.scale = nn.Parameter(lib.ones(2))
        root.named = nn.ModuleDict({"b": nn.Linear(2, 2, bias=False), "a": root.blocks[0]})
        root.named.b.weight = root.blocks[0].weight
        root.again = root.blocks
        root.gains = nn.ParameterList([nn.Parameter(lib.ones(1)), lib.ones(2)])
        root.blocks.insert(1, nn.LayerNorm(2))
        visited = []
        root.apply(lambda module: visited.append(type(module).__name__))
        walks = root.named_parameters, root.named_buffers, root.named_modules, root.named_children
        every = root.named_parameters(prefix="net", remove_duplicate=False)
        pairs = [*(walk() for walk in walks), every, root.named_parameters(recurse=False)]
        return [[name for name, _ in each] for each in pairs], list(root.state_dict()), visited

    ours, theirs = map(build, libraries())
    assert ours == theirs


def test_containers_act_as_lists_and_dicts():
    a, b, c = nn.ReLU(), nn.Tanh(), nn.Sigmoid()
    layers = nn.Sequential(a, b).append(c)
    assert (len(layers), layers[-1], list(layers[1:].append(a))) == (3, c, [b, c, a])
    layers[0] = c
    del layers[1]
    assert list(layers) == [c, c] and layers.get_submodule("1") is c
    assert list(nn.ModuleList([a]) + nn.ModuleList([b])) == [a, b]
    named = nn.ModuleDict({"a": a, "b": b})
    assert named.pop("a") is a and "a" not in named and list(named.items()) == [("b", b)]
    with pytest.raises(IndexError, match="index 2"):
        layers[2]


def test_hooks_see_and_change_values_until_removed():
    layer, x = nn.Identity(), mg.ones(1)
    late = layer.register_forward_hook(lambda module, args, y: y + args[0])
    with layer.register_forward_pre_hook(lambda module, args: args[0] * 10):
        assert layer(x).item() == 20
    assert layer(x).item() == 2
    late.remove()
    assert layer(x).item() == 1


def test_state_dict_shares_the_modules_memory():
    layer = nn.Linear(2, 1)
    layer.state_dict()["weight"].copy_(mg.tensor([[3.0, 4.0]]))
    assert layer.weight.tolist() == [[3, 4]] and not layer.state_dict()["weight"].requires_grad


def test_load_state_dict_copies_converts_and_keeps_the_parameters():
    source, net = Net().double(), Net()
    before = list(net.parameters())
    assert repr(net.load_state_dict(source.state_dict())) == "<All keys matched successfully>"
    assert values(net) == values(source) and net.head.weight.dtype == mg.float32
    assert all(p is q for p, q in zip(before, net.parameters(), strict=True))
    nn.init.zeros_(net.head.weight)
    assert source.head.weight.abs().sum() > 0
    assert net.head.load_state_dict({"other": 1}, strict=False) == (["weight", "bias"], ["other"])


def test_load_state_dict_can_swap_a_modules_own_tensors():
    layer = nn.LayerNorm(1)
    layer.load_state_dict({"weight": layer.bias, "bias": layer.weight})
    assert values(layer) == {"weight": [0], "bias": [1]}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.pop("head.bias"), "Missing.*head.bias"),
        (lambda d: d.update(extra=mg.ones(1)), "Unexpected.*extra"),
        (lambda d: d.update({"head.bias": mg.ones(1)}), r"head.bias.*\(1,\).*\(3,\)"),
        (lambda d: d.update({"head.bias": np.ones(3)}), "head.bias is a ndarray"),
    ],
)
def test_a_bad_state_dict_changes_nothing(spoil, message):
    net, other = Net(), Net().state_dict()
    before = values(net)
    spoil(other)
    with pytest.raises(RuntimeError, match=message):
        net.load_state_dict(other)
    assert values(net) == before


def test_converting_keeps_parameters_gradients_and_integers():
    net = Net()
    net(mg.randn(2, 3)).sum().backward()
    weight = net.head.weight
    assert net.to("cpu", mg.float64) is net and net.head.weight is weight
    assert weight.dtype == weight.grad.dtype == net.body[1].running_var.dtype == mg.float64
    assert net.body[1].num_batches_tracked.dtype == mg.int64
    assert net.cpu().float()(mg.randn(2, 3)).dtype == mg.float32
    with pytest.raises(TypeError, match="floating-point"):
        net.to(mg.int64)


def test_zero_grad_and_freezing():
    layer = nn.Linear(2, 1)
    layer(mg.ones(2)).backward()
    layer.zero_grad(set_to_none=False)
    assert layer.weight.grad.tolist() == [[0, 0]]
    layer.zero_grad()
    assert layer.weight.grad is None
    assert not layer.requires_grad_(False)(mg.ones(2)).requires_grad


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_independent_and_keeps_ties(duplicate):
    net, x = Net().eval(), mg.randn(2, 3)
    net.twin = nn.Linear(4, 3)
    net.twin.weight = net.head.weight
    other = duplicate(net)
    assert mg.equal(other(x), net(x)) and not other.body.training
    assert other.twin.weight is other.head.weight is dict(other.named_parameters())["head.weight"]
    assert type(other.head.weight) is nn.Parameter
    nn.init.zeros_(other.head.weight)
    assert not mg.equal(other(x), net(x))


def test_a_shallow_copy_shares_weights_but_not_assignments():
    layer = nn.Linear(1, 1)
    other = copy.copy(layer)
    other.bias = None
    assert other.weight is layer.weight
    assert (list(layer.state_dict()), list(other.state_dict())) == (["weight", "bias"], ["weight"])


def test_assignment_replaces_and_removes():
    net = Net()
    net.head.bias = None
    del net.body
    assert list(net.state_dict()) == ["head.weight"] and not hasattr(net, "body")
    with pytest.raises(TypeError, match=r"Linear.weight must be a Parameter.*nn.Parameter"):
        net.head.weight = mg.ones(3, 4)


# Students' mistakes


def test_a_shape_error_names_the_operation_the_shapes_and_the_layer():
    with pytest.raises(RuntimeError) as caught:
        Net()(mg.zeros(2, 5))
    message = str(caught.value)
    for part in ("linear", "(2, 5)", "(4, 3)", "layer 'body.0' of Net", "in_features=3"):
        assert part in message
    assert message.count("layer") == 1
    assert str(pickle.loads(pickle.dumps(caught.value))) == message


def test_float64_data_in_a_float32_layer():
    with pytest.raises(RuntimeError, match=r"(?s)float64 and float32.*\.float\(\).*'body.0'"):
        Net()(mg.from_numpy(np.zeros((2, 3))))


def test_a_users_own_error_is_left_alone():
    def hook(*_):
        raise ValueError("mine")

    net = Net()
    net.head.register_forward_hook(hook)
    with pytest.raises(ValueError, match=r"^mine$"):
        net(mg.zeros(2, 3))


@pytest.mark.parametrize(
    "hold", [lambda m: [nn.ReLU(), m], lambda m: {"a": m}, lambda m: [(m,)], lambda m: [m.bias]]
)
def test_layers_in_a_plain_list_get_a_warning(hold, recwarn):
    net = Net()
    net.shortcuts = hold(net.head)  # these are trained all the same
    net.parameters()
    assert not recwarn
    net.body.extra = hold(nn.Linear(1, 1))
    with pytest.warns(UserWarning, match=r"Sequential.extra is a plain .*nn.ModuleList"):
        net.parameters()


def test_a_missing_super_init():
    class Forgetful(nn.Module):
        def __init__(self, layer=None):
            self.layer = layer

    for mistake in (
        lambda: Forgetful(nn.Linear(1, 1)),
        lambda: Forgetful(nn.Parameter(mg.ones(1))),
        lambda: list(Forgetful().parameters()),
        lambda: nn.Sequential(Forgetful()),
    ):
        with pytest.raises(AttributeError, match=r"Forgetful.*super\(\).__init__\(\)"):
            mistake()


def loop():
    net = Net()
    net.head.owner = net
    return net


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.Module()(1), NotImplementedError, "no forward"),
        (lambda: nn.Sequential([nn.ReLU()]), TypeError, r"unpack it with \*"),
        (lambda: nn.Sequential(nn.ReLU), TypeError, r"as in ReLU\(\)"),
        (lambda: nn.Sequential(nn.functional.relu), TypeError, "a function"),
        (lambda: Net().train(mg.ones(1)), ValueError, "True or False"),
        (lambda: Net().register_buffer("a.b", None), KeyError, "dot"),
        (lambda: Net().register_buffer("head", None), KeyError, "already has"),
        (lambda: nn.Parameter(mg.tensor([1])), RuntimeError, "floating-point"),
        (lambda: loop().state_dict(), RuntimeError, "contains itself"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


# Under jit


@pytest.mark.parametrize(
    "change",
    [
        lambda net: net.train(),
        lambda net: net.body[1].train(),
        lambda net: net.load_state_dict(Net().state_dict()),
        lambda net: setattr(net, "head", nn.Linear(4, 2)),
        lambda net: setattr(net.head, "weight", nn.Parameter(mg.ones(3, 4))),
        lambda net: setattr(net.body[1], "eps", 0.5),
        lambda net: setattr(net.body[1], "running_mean", mg.ones(4)),
        lambda net: net.body.append(nn.Tanh()),
        lambda net: net.body.pop(),
        lambda net: net.body[0].register_forward_hook(lambda module, args, y: -y),
    ],
)
def test_a_compiled_model_follows_changes(change):
    net, x = Net().eval(), mg.randn(5, 3)
    compiled = mg.jit(lambda x: net(x))
    before = compiled(x)
    compiled(x)
    assert compiled.compilations == 1
    change(net)
    assert not mg.equal(net(x), before)
    assert_same(compiled(x), net(x), 1e-5)


def test_a_replaced_layer_is_noticed_when_its_parent_is_never_called():
    net, x = Net(), mg.randn(5, 4)
    compiled = mg.jit(lambda x: net.head(x))
    compiled(x)
    net.head = nn.Linear(4, 3)
    assert_same(compiled(x), net.head(x), 1e-5)


def test_a_mode_set_inside_jit_is_set_at_each_call():
    net = Net()
    compiled = mg.jit(lambda x: net.eval()(x))
    for _ in range(3):
        net.train()
        compiled(mg.ones(1, 3))
        assert not any(module.training for module in net.modules())
    assert compiled.compilations == 1


def test_compiled_dropout_draws_the_masks_of_eager_mode():
    layer, x, masks = nn.Dropout(), mg.ones(64), []
    for function in (layer, mg.jit(layer)):
        mg.manual_seed(1)
        masks.append([function(x).tolist() for _ in range(3)])
    assert masks[0] == masks[1] and masks[1][1] != masks[1][2]


def test_converting_a_module_leaves_the_tensor_that_was_given_as_a_buffer():
    weight = mg.ones(3)
    losses = nn.ModuleList([nn.CrossEntropyLoss(weight), nn.NLLLoss(weight)]).double()
    assert weight.dtype == mg.float32
    assert losses[0].weight.dtype == mg.float64 and losses[0].weight is losses[1].weight


def test_a_norm_resets_only_its_own_tensors():
    norm = nn.BatchNorm1d(2)
    norm.gain = nn.Parameter(mg.full((2,), 3.0))
    norm.register_buffer("count", mg.tensor(4))
    norm.reset_parameters()
    assert (norm.gain.tolist(), norm.count.item()) == ([3, 3], 4)
