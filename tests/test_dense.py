import pytest

import minigrad as mg
from minigrad import dense


@pytest.mark.parametrize(("outputs", "inputs", "samples"), [(4, 3, 5), (6, 6, 6), (1, 7, 1)])
def test_each_formula_agrees_with_autodiff(backend, outputs, inputs, samples):
    shapes = (outputs, inputs), (inputs, samples), (outputs, 1), (outputs, samples)
    W, X, b, dY = (mg.randn(shape, dtype=mg.float64) for shape in shapes)
    Y, pull = mg.vjp(lambda W, X, b: mg.nn.functional.linear(X.T, W, b[:, 0]).T, W, X, b)
    dW, dX, db = pull(dY)
    for found, expected in [
        (dense.forward(W, X, b), Y),
        (dense.input_gradient(W, dY), dX),
        (dense.weight_update(W, X, dY, 0.1), W - 0.1 * dW),
        (dense.bias_update(b, dY, 0.1), b - 0.1 * db),
    ]:
        assert found.shape == expected.shape
        assert mg.allclose(found, expected, rtol=0, atol=1e-12)


def test_shapes_that_would_broadcast_are_refused():
    square = mg.ones(3, 3)
    with pytest.raises(ValueError, match=r"b must be \[outputs, 1\]"):
        dense.forward(square, square, mg.ones(3))
    with pytest.raises(ValueError, match=r"dY must be \[outputs, samples\]"):
        dense.weight_update(square, square, mg.ones(1, 3), 0.1)
    with pytest.raises(ValueError, match="dY must be"):
        dense.bias_update(mg.ones(3, 1), mg.ones(1, 3), 0.1)
    with pytest.raises(TypeError, match="dY must be a tensor"):
        dense.input_gradient(square, [[1.0]])
