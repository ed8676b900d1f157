import math

import pytest

import minigrad as mg
from minigrad import nn
from tests.nn.against_torch import assert_same, libraries, normal

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.parametrize("max_norm", [0.5, 100])
@pytest.mark.parametrize("norm_type", [2, 1, 3.5, math.inf])
def test_clipping_follows_pytorch(max_norm, norm_type):
    def run(lib):
        params = [lib.tensor(normal(*shape), requires_grad=True) for shape in [(2, 3), (), (4,)]]
        (params[0].square().sum() + params[1]).backward()
        return lib.nn.utils.clip_grad_norm_(params, max_norm, norm_type), [p.grad for p in params]

    assert_same(*map(run, libraries()))


def test_clipping_can_refuse_nan():
    p = nn.Parameter(mg.ones(2))
    assert nn.utils.clip_grad_norm_(p, 1).item() == 0
    p.grad = mg.tensor([math.nan, 1])
    with pytest.raises(RuntimeError, match="nan"):
        nn.utils.clip_grad_norm_(p, 1, error_if_nonfinite=True)
    assert p.grad[1].item() == 1


def test_clipping_an_exhausted_generator_warns():
    with pytest.warns(UserWarning, match="no parameters"):
        nn.utils.clip_grad_norm_(iter([]), 1)
