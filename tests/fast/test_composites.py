"""What a composite keeps for its backward pass, in eager mode on the fast backend."""

import gc
import weakref

import numpy as np
import pytest

import minigrad as mg
import minigrad.nn.functional as F
from minigrad_fast.memory import memory_in_use

FROM_RESULT = {"tanh": F.tanh, "sigmoid": F.sigmoid, "relu": F.relu}


@pytest.fixture(autouse=True)
def fast():
    with mg.backend("fast"):
        yield


@pytest.mark.parametrize("name", FROM_RESULT)
def test_a_result_that_the_gradient_reads_is_kept_in_place_of_the_input(name):
    x = mg.randn(64, 64, requires_grad=True)
    before = memory_in_use()
    y = FROM_RESULT[name](x + 1)
    assert memory_in_use() - before == 4 * x.numel()
    with mg.profile() as p:
        y.backward(mg.ones_like(y))
    assert p.rows and not any(name in row.kernel for row in p.rows)


@pytest.mark.parametrize("f", [*FROM_RESULT.values(), lambda x: x.softmax(-1), F.normalize])
def test_three_derivatives_survive_a_write_to_the_result(f):
    def derivatives(backend):
        with mg.backend(backend):
            x = mg.tensor(np.random.default_rng(0).normal(size=(3, 4)), requires_grad=True)
            y = f(2 * x)
            found = [y * x.exp()]
            y.detach().zero_()
            for _ in range(3):
                found += mg.autograd.grad(found[-1].sin().sum(), x, create_graph=True)
            return mg.stack(found).detach().numpy()

    np.testing.assert_allclose(derivatives("fast"), derivatives("reference"), 1e-9, 1e-12)


@pytest.mark.parametrize("f", FROM_RESULT.values(), ids=FROM_RESULT)
def test_a_node_does_not_hold_itself(f):
    gc.disable()
    try:
        node = weakref.ref(f(mg.ones(3, requires_grad=True)).grad_fn)
        assert node() is None
    finally:
        gc.enable()
