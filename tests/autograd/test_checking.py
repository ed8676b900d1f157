import pytest

import minigrad as mg
from minigrad.autograd import Function, GradcheckError, detect_anomaly, gradcheck, gradgradcheck

pytestmark = pytest.mark.usefixtures("backend")


def cube(slope):
    class Cube(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, g):
            return g * slope(*ctx.saved_tensors)

    return Cube.apply


@pytest.fixture
def x():
    return mg.tensor([[0.5, -1.0], [2.0, 1.5]], dtype=mg.float64, requires_grad=True)


def test_a_right_rule_passes_and_the_inputs_are_left_alone(x):
    before, right = x.tolist(), cube(lambda x: 3 * x**2)
    assert gradcheck(right, x) and gradgradcheck(right, x)
    assert gradcheck(lambda a, n, b: (a @ b * n, a.argmax()), (x, 2, x.T))
    assert x.tolist() == before and x.grad is None


@pytest.mark.parametrize("factor", [1.001, 0.999, float("nan")])
def test_a_rule_that_is_a_thousandth_wrong_fails(x, factor):
    wrong = cube(lambda x: 3 * x**2 * factor)
    with pytest.raises(GradcheckError, match=r"output 0\[0, 0\] with respect to input 0\[0, 0\]"):
        gradcheck(wrong, x, rtol=1e-4)
    assert not gradcheck(wrong, x, rtol=1e-4, raise_exception=False)


def test_pytorchs_default_tolerance_ends_at_a_thousandth(x):
    assert not gradcheck(cube(lambda x: 3 * x**2 * 1.0011), x, raise_exception=False)


@pytest.mark.parametrize(
    "slope",
    [lambda x: 3 * x.detach() ** 2, lambda x: 3 * (1.001 * x**2 - 0.001 * x.detach() ** 2)],
)
def test_a_backward_with_a_wrong_derivative_fails_only_the_second_check(x, slope):
    assert gradcheck(cube(slope), x)
    assert not gradgradcheck(cube(slope), x, rtol=1e-4, raise_exception=False)


def test_a_cut_graph_fails(x):
    assert not gradcheck(lambda x: x.detach() * 2, x, raise_exception=False)


def test_an_input_that_the_function_reaches_by_itself(x):
    assert gradcheck(lambda _: x.sin(), x)


def test_bad_inputs():
    with pytest.raises(ValueError, match="requires_grad"):
        gradcheck(mg.sin, mg.ones(2))
    with pytest.warns(UserWarning, match="double"):
        gradcheck(mg.sin, mg.ones(2, requires_grad=True), raise_exception=False)


@pytest.mark.parametrize("wrapper", [lambda f: f, mg.jit])
def test_anomaly_in_the_forward_pass(wrapper):
    def f(x):
        return (x - 2).log().softmax(0)

    with (
        pytest.raises(FloatingPointError, match=r"(?s)log made a NaN.*\(x - 2\)"),
        detect_anomaly(),
    ):
        wrapper(f)(mg.ones(2))
    assert wrapper(f)(mg.ones(2)).isnan().all()


def test_anomaly_in_the_backward_pass():
    with detect_anomaly():
        x = mg.zeros(2, requires_grad=True)
        y = x.sqrt()
        loss = (y * 0).sum()
        with pytest.raises(FloatingPointError, match=r"(?s)gradient of sqrt.*y = x\.sqrt\(\)"):
            loss.backward()


def test_anomaly_sees_inside_composites_on_any_backend(backend):
    with detect_anomaly(), mg.backend(backend):
        assert mg.get_backend() == backend
        with pytest.raises(FloatingPointError, match="sub made a NaN"):
            mg.tensor([mg.inf, 0]).softmax(0)
        with pytest.raises(FloatingPointError, match="add was given a NaN"):
            mg.tensor([mg.nan]) + 1


def test_anomaly_lets_infinities_and_masks_pass():
    with detect_anomaly():
        x = mg.tensor([1.0, 0.0], requires_grad=True)
        masked = x.masked_fill(x == 0, -mg.inf)
        (masked.softmax(0)[0] + masked.logsumexp(0) + (x * 0).norm() + (x**0).sum()).backward()
    assert x.grad.tolist() == [1, 0]
