"""On Windows and macOS, the fast backend leaves large matrix products to NumPy."""

import pytest

import minigrad as mg
import minigrad.nn.functional as F
from minigrad import nn, optim
from minigrad.backends import fast
from tests.compiler.programs import assert_same, random_function, scalar_of


@pytest.fixture(autouse=True)
def as_on_windows(monkeypatch):
    monkeypatch.setattr(fast.Fast, "prefers_numpys_matmul", True)
    with mg.backend("fast"):
        yield


def trained(wrapper):
    mg.manual_seed(0)
    with mg.backend("reference"):  # the backends' float32 draws may differ in the last bit
        model = nn.Sequential(nn.Linear(131, 151), nn.Tanh(), nn.Linear(151, 3)).double()
        optimizer, x = optim.SGD(model.parameters(), lr=0.1), mg.randn(71, 131).double()

    @wrapper
    def step():
        optimizer.zero_grad()
        F.mse_loss(model(x), x[:, :3]).backward()
        optimizer.step()

    for _ in range(3):
        step()
    return list(model.parameters())


@pytest.mark.parametrize("wrapper", [lambda f: f, mg.jit], ids=["eager", "compiled"])
def test_training_is_the_same_and_a_profile_says_who_served(wrapper):
    with mg.profile() as p:
        got = trained(wrapper)
    with mg.backend("reference"):
        assert_same(got, trained(lambda f: f))
    served = {row.shape: row.backend for row in p.rows if row.kernel.startswith("matmul")}
    assert (served[151, 131], served[71, 3]) == ("reference", "fast")


@pytest.mark.parametrize("seed", range(15))
def test_random_programs(seed, monkeypatch):
    monkeypatch.setattr(fast, "LARGE_PRODUCT", 0)
    function, xs = random_function(seed)
    gradient = mg.grad(scalar_of(function), (0, 1, 2))
    got = mg.jit(gradient)(*xs)
    with mg.backend("reference"):
        assert_same(got, gradient(*xs))
