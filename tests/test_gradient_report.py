import math

import pytest

import minigrad as mg


@pytest.fixture
def chain(backend):
    x = mg.tensor([1.0, 2.0], dtype=mg.float64, requires_grad=True)
    y = x * x
    z = 3 * y
    return z.sum(), {"y": y, "x": x, "z": z}, {"x": 6 * x, "z": z * 0 + 1, "y": y * 0 + 3}


def test_right_gradients_pass_in_backward_order(chain):
    report = mg.compare_gradients(*chain)
    assert report and report.first_wrong is None
    assert list(report.errors.items()) == [("z", 0), ("y", 0), ("x", 0)]


def test_the_graph_and_grads_are_left_alone(chain):
    loss, values, _ = chain
    mg.compare_gradients(*chain)
    assert values["x"].grad is None
    loss.backward()
    assert values["x"].grad.tolist() == [6, 12]


def test_it_points_at_the_first_mistake_and_not_the_largest(chain):
    loss, values, gradients = chain
    gradients |= {"y": mg.tensor([3.0, 4.0]), "x": mg.zeros(2)}
    report = mg.compare_gradients(loss, values, gradients)
    assert not report and report.first_wrong == "y"
    assert report.errors == {"z": 0, "y": 0.25, "x": 1}
    assert "> y" in repr(report) and "at [1] it is 4, and autodiff has 3" in repr(report)
    assert mg.compare_gradients(loss, values, gradients, tolerance=0.3).first_wrong == "x"


@pytest.mark.parametrize("wrong", [[3.0], 3.0, [[3.0, 3.0]], [3, math.nan], [3, math.inf]])
def test_wrong_shapes_and_nan_are_off(chain, wrong):
    report = mg.compare_gradients(*chain[:2], {"y": mg.tensor(wrong)})
    assert (report.first_wrong, report.errors) == ("y", {"y": math.inf})


def compare_with(expected, given, dtype, name="x"):
    x = mg.ones_like(mg.tensor(expected), dtype=dtype).requires_grad_()
    loss = (x * mg.tensor(expected, dtype=dtype)).sum()
    return mg.compare_gradients(loss, {name: x}, {name: mg.tensor(given, dtype=dtype)})


def test_small_elements_count_down_to_the_floor():
    assert compare_with([100.0, 0.01], [100.0, 0.02], mg.float32).errors == {"x": 0.5}
    assert not compare_with([100.0, 0.01], [100.0, 0.02], mg.float32)
    assert compare_with([1.0, 0.0], [1.0, 1e-6], mg.float64).errors["x"] == pytest.approx(0.01)


def test_rounding_is_told_from_a_mistake():
    report = compare_with([10.0, 0.0], [10.0, 1e-6], mg.float32)
    assert report and "rounding" in repr(report)
    assert not compare_with([10.0, 0.0], [10.0, 1e-6], mg.float64)


def test_gradients_too_small_to_judge_are_said_to_be():
    assert "scale the loss up" in repr(compare_with([1e-9], [0.0], mg.float32))


def test_scalars_and_empty_tensors():
    assert "it is 3, and autodiff has 2" in repr(compare_with(2.0, 3.0, mg.float32))
    assert compare_with([], [], mg.float32)


def test_names_stay_text():
    html = compare_with([1.0], [2.0], mg.float32, name="<i>")._repr_html_()
    assert "<i>" not in html and "&lt;i&gt;" in html


def test_bad_input(chain):
    loss, values, gradients = chain
    x = values["x"]
    for arguments, message in [
        ((x, values, gradients), "single number"),
        ((loss, values, {}), "no gradients"),
        ((loss, values, {"dx": x}), "gradient for 'dx'"),
        ((loss, {"x": x.detach()}, {"x": x}), "'x' does not require grad"),
        ((loss, {"y": x * x}, {"y": x}), "not computed from the value 'y'"),
    ]:
        with pytest.raises(ValueError, match=message):
            mg.compare_gradients(*arguments)
    with pytest.raises(TypeError, match="dicts"):
        mg.compare_gradients(loss, [x], [x])
    with pytest.raises(TypeError, match="gradient of 'x'"):
        mg.compare_gradients(loss, values, {"x": None})
