import pytest

import minigrad as mg
from tests.compiler.programs import assert_same

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture
def x():
    return mg.named(mg.randn(3, 3).double(), "row", "lane")


def test_operands_align_by_name(x):
    y = mg.named(mg.randn(3, 3).double(), "lane", "row")
    assert_same((x - y).order("row", "lane"), x.tensor - y.tensor.T)
    z = mg.named(mg.randn(2).double(), "time")
    assert (z * x).sizes == {"time": 2, "row": 3, "lane": 3}
    assert_same((2 / x).tensor, 2 / x.tensor)
    assert_same((mg.tensor(2.0) - x).tensor, 2 - x.tensor)
    chosen = x.tensor.where(x.tensor > y.tensor.T, 0)
    assert_same(x.where(y < x, 0).order("row", "lane"), chosen)


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "var", "std", "amax", "amin", "logsumexp"])
def test_reductions_take_names(x, name):
    reduced = getattr(x, name)("row")
    assert reduced.names == ("lane",)
    assert_same(reduced.tensor, getattr(x.tensor, name)(0))
    assert_same(getattr(x, name)().tensor, getattr(x.tensor.flatten(), name)(0))


def test_along_an_axis(x):
    assert_same(x.softmax("row").tensor, x.tensor.softmax(0))
    assert_same(x.argmax("lane").tensor, x.tensor.argmax(1))
    with pytest.raises(TypeError):
        x.argmax("row", "lane")


def test_contraction(x):
    w = mg.named(mg.randn(2, 3).double(), "out", "lane")
    assert_same(x.dot(w, "lane").order("row", "out"), x.tensor @ w.tensor.T)
    assert_same(x.dot(x, "lane"), (x * x).sum("lane"))
    assert_same(x.dot(x.rename(row="other"), "lane").tensor, x.tensor @ x.tensor.T)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x + mg.named(mg.ones(4), "lane"), "axis 'lane' has length 3.*and 4"),
        (lambda x: x + mg.named(mg.ones(1), "lane"), "axis 'lane' has length 3.*and 1"),
        (lambda x: x.dot(mg.named(mg.ones(4), "lane"), "lane"), "axis 'lane' has length"),
        (lambda x: x + mg.ones(3), "no names"),
        (lambda x: x.sum("time"), "no axis 'time'"),
        (lambda x: x.order("row"), "cannot be put"),
        (lambda x: x.rename(row="lane"), "different strings"),
        (lambda x: mg.named(x.tensor, "row"), "each axis needs one"),
    ],
)
def test_mistakes_name_the_axis(x, call, message):
    with pytest.raises(ValueError, match=message):
        call(x)


def total(x):
    return (x.sum("lane") ** 2).sum()


def test_transforms_keep_names(x):
    expected = mg.named(2 * x.tensor.sum(1, keepdim=True).expand(3, 3), "row", "lane")
    assert_same(mg.grad(total)(x), expected)
    assert_same(mg.jit(mg.grad(total))(x), expected)
    flipped = mg.named(x.tensor.T, "lane", "row")
    assert_same(mg.jvp(total, (x,), (flipped,))[1], (expected * x).sum().tensor)
    assert_same(mg.vjp(lambda x: x * 2, x)[1](flipped)[0], x * 2)
    assert_same(mg.hessian(total)(x), mg.hessian(lambda x: (x.sum(1) ** 2).sum())(x.tensor))


def test_jit_tells_names_apart(x):
    f = mg.jit(lambda x: x.sum("lane"))
    assert_same(f(x).tensor, x.tensor.sum(1))
    assert_same(f(mg.named(x.tensor, "lane", "row")).tensor, x.tensor.sum(0))


def test_vmap_hides_the_mapped_name(x):
    assert_same(mg.vmap(lambda row: row.sum("lane"))(x), x.tensor.sum(1))
    assert_same(mg.vmap(lambda lane: lane.sum("row"), -1)(x), x.tensor.sum(0))


def test_a_program_aligns_its_arguments(x):
    program = mg.trace(lambda x: x.sum("lane"), mg.spec(mg.float64, row=3, lane=3))
    assert repr(program.outputs) == "float64[row=3]"
    assert_same(program(mg.named(x.tensor.T, "lane", "row")), x.sum("lane"))
    assert_same(program(x.tensor), x.sum("lane"))
    with pytest.raises(ValueError, match="cannot be put"):
        program(x.rename(row="time"))
