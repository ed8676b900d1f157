"""The checker: what passes, what each kind of failure says, and what it leaves untouched."""

import functools
import gc
import re
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
import minigrad.nn.functional as F
from minigrad.classroom import (
    CheckFailed,
    Exercise,
    Hints,
    assert_close,
    results,
    set_points,
    summary,
)
from minigrad.ops.linear import unbroadcast


def rows(rng, size):
    return (rng.normal(size=(size, 2)),)


def tensor_rows(rng, size):
    return (mg.randn(size, 2),)


DOUBLE = Exercise("Double", inputs=rows, expected=lambda x: x + x)


def blank(x):
    raise NotImplementedError()


@pytest.fixture(autouse=True)
def studying_alone(monkeypatch):
    monkeypatch.delenv("NBGRADER_EXECUTION", raising=False)
    monkeypatch.setattr(results, "_latest", {})
    monkeypatch.setattr(results, "_points", {})
    monkeypatch.setattr("minigrad.classroom.exercise._steps_shown", Counter())


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        (lambda x: 2 * x, "passed", "✓ Double"),
        (blank, "not started", "○ Double"),
        (lambda x: x * x, "wrong", "differs in 2 of 2 numbers"),
        (lambda x: 2 * x[None], "wrong", "has shape (1, 1, 2), and should have shape (1, 2)"),
        (lambda x: 2 * x.astype(np.float32), "wrong", "has dtype float32"),
        (lambda x: mg.tensor(2 * x), "wrong", "is a Tensor, and should be a NumPy array"),
        (lambda x: np.multiply(x, 2, out=x), "wrong", "changed its input"),
        (lambda x: 2 * x[1], "raised", "IndexError"),
        (lambda x: sys.exit(), "raised", "SystemExit"),
        (None, "raised", "not callable"),
    ],
)
def test_statuses(answer, status, words):
    result = DOUBLE.attempt(answer)
    assert result.status == status and words in str(result)


def test_the_smallest_failing_input_is_shown_with_both_results():
    exercise = Exercise(
        "Sum", inputs=lambda rng, n: (np.arange(n),), sizes=(9, 3, 1, 5), expected=np.cumsum
    )
    assert exercise.attempt(lambda counts: counts).details.splitlines() == [
        "The result differs in 1 of 3 numbers: at [2] it is 2, and should be 3.",
        "The smallest input that fails:",
        "  counts = int64, shape (3,)",
        "           [0 1 2]",
        "expected             yours",
        "int64, shape (3,)    int64, shape (3,)",
        "[0 1 3]              [0 1 2]",
    ]


def test_inputs_follow_the_seed_and_the_students_generator_is_left_alone():
    def seen(seed):
        found = []
        exercise = Exercise("Seen", inputs=tensor_rows, expected=lambda x: x)
        assert exercise.attempt(lambda x: found.append(x.tolist()) or x, seed).status == "passed"
        return found

    before = mg.get_rng_state().tolist()
    assert seen(1) == seen(1) != seen(2)
    assert mg.get_rng_state().tolist() == before


@pytest.mark.parametrize("kind", [float, np.float32, np.array, mg.tensor])
def test_a_gradient_comes_in_the_kind_of_its_input(kind, backend):
    exercise = Exercise(
        "Square", inputs=lambda rng, n: (kind(rng.normal()),), gradient_of=lambda x: x * x
    )
    assert exercise.attempt(lambda g, x: 2 * g * x).status == "passed"
    assert "upstream" in exercise.attempt(lambda g, x: 2 * x).hint


def through_a_helper(x):
    return x.softmax(-1)


@pytest.mark.parametrize(
    "answer",
    [
        lambda x: mg.softmax(x, -1),
        lambda x: F.softmax(x, dim=-1),
        lambda x: through_a_helper(x),
        functools.partial(mg.softmax, dim=-1),
        mg.nn.Softmax(-1),
        lambda x: mg.grad(lambda x: x.logsumexp(-1).sum())(x),
        lambda x: mg.vmap(mg.jacfwd(lambda row: row.logsumexp(-1)))(x),
    ],
)
def test_the_library_may_not_do_the_work(answer, backend):
    exercise = Exercise(
        "Softmax", inputs=tensor_rows, expected=through_a_helper, forbid=[mg.softmax, "autodiff"]
    )
    assert exercise.attempt(answer).status == "refused"
    assert exercise.attempt(lambda x: x.exp() / x.exp().sum(-1, keepdim=True)).status == "passed"
    assert sys.getprofile() is None


def test_pytorchs_autodiff_is_refused_too():
    torch = pytest.importorskip("torch")

    def answer(g, x):
        x = torch.tensor(x, requires_grad=True)
        x.sin().backward(torch.tensor(g))
        return x.grad.numpy()

    exercise = Exercise("Sine", inputs=rows, gradient_of=mg.sin, forbid=["autodiff"])
    assert exercise.attempt(answer).status == "refused"


def test_names_can_be_forbidden_and_required():
    exercise = Exercise("Tanh", inputs=rows, expected=np.tanh, forbid=[np.tanh], require=["exp"])
    assert exercise.attempt(np.tanh).status == "refused"
    assert exercise.attempt(lambda x: np.tanh(x)).status == "refused"
    assert "use `exp`" in exercise.attempt(lambda x: np.sinh(x) / np.cosh(x)).details
    assert exercise.attempt(lambda x: 1 - 2 / (np.exp(2 * x) + 1)).status == "passed"


def test_run_may_use_what_the_answer_may_not():
    exercise = Exercise(
        "Cube",
        inputs=tensor_rows,
        run=lambda answer, x: mg.grad(lambda x: answer(x).sum())(x),
        expected=lambda x: 3 * x**2,
        forbid=["autodiff"],
    )
    assert exercise.attempt(lambda x: x * x * x).status == "passed"


def test_an_interrupt_gets_through():
    def answer(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        DOUBLE.attempt(answer)


def test_a_noisy_right_answer_leaves_stderr_empty(capfd):
    def answer(x):
        print("debugging", file=sys.stderr)
        warnings.warn("careful", stacklevel=1)
        np.log(0 * x)
        return 2 * x

    assert DOUBLE.check(answer) is None  # nbgrader would take a number for the marks
    assert capfd.readouterr() == ("✓ Double: passed\n", "")


@pytest.mark.parametrize("answer", [blank, lambda x: x, lambda x: 1 / 0])
@pytest.mark.parametrize("mode", ["autograde", "validate"])
def test_a_failure_raises_only_under_nbgrader(answer, mode, monkeypatch):
    DOUBLE.check(answer)
    monkeypatch.setenv("NBGRADER_EXECUTION", mode)
    with pytest.raises(CheckFailed, match="Double"):
        DOUBLE.check(answer)


def test_the_summary_lists_what_is_left(capsys):
    DOUBLE.check(blank)
    DOUBLE.check(lambda x: 2 * x)
    Exercise("Size", inputs=rows, expected=len).check(blank)
    capsys.readouterr()
    summary()
    assert capsys.readouterr().out == "1 of 2 passed. Still to do:\n  ○ Size: not started\n"


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"inputs": rows}, "exactly one"),
        ({"inputs": rows, "expected": abs, "verify": abs}, "exactly one"),
        ({"expected": abs}, "every answer would pass"),
        ({"inputs": rows, "sizes": (), "expected": abs}, "every answer would pass"),
        ({"inputs": lambda rng, n: np.ones(n), "expected": abs}, "are a tuple"),
        ({"inputs": rows, "verify": lambda result, x: True}, "a sentence or None"),
        ({"inputs": rows, "expected": abs, "forbid": "autodiff"}, "are lists"),
    ],
)
def test_an_authors_mistake_is_an_error(keywords, words):
    with pytest.raises(TypeError, match=words):
        Exercise("Faulty", **keywords).attempt(abs)


def test_assert_close_accepts_rounding():
    assert_close({"a": [mg.tensor([1.0, mg.nan]), 0]}, {"a": (mg.tensor([1.00001, mg.nan]), 0.0)})
    assert_close(np.zeros((0, 2)), np.zeros((0, 2)))
    assert_close(0.93, 0.95, atol=0.03)


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        (1.00001, 1.0, "is 1.00001, and should be 1"),
        (1.0000002, 1.0, "is 1.0000002, and should be 1.0"),
        (10**12 + 1, 10**12, "is 1000000000001"),
        (np.ones(1), np.ones(3), "shape"),
        (mg.nan, 1.0, "is nan"),
        (mg.inf, -mg.inf, "is inf"),
        ([1, 2], [1, 2, 3], "length 2"),
        ({"a": 1}, {"b": 1}, "keys"),
        ({"a": [1, "x"]}, {"a": [1, "y"]}, r"Part \['a'\]\[1\]"),
    ],
)
def test_assert_close_says_what_differs(actual, expected, words):
    with pytest.raises(AssertionError, match=words):
        assert_close(actual, expected)


def test_the_example_for_instructors_says_what_the_page_shows(capsys):
    page = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text("utf-8")
    scope = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, scope)
    assert capsys.readouterr().out == "✓ Scale each column: passed\n" * 2
    assert str(scope["exercise"].attempt(lambda g, x, s: (g * s, g * x))) in page


def double(x):
    return x + x


def test_a_helper_of_ones_own_may_have_a_forbidden_name():
    exercise = Exercise("Twice", edge_cases=[(2,)], expected=lambda x: 4, forbid=["double"])
    assert exercise.attempt(lambda x: double(x)).status == "passed"
    assert exercise.attempt(lambda x: double(int(np.double(x)))).status == "refused"


def test_a_changed_input_is_named_before_verify_is_misled_by_it():
    def verify(y, x):
        return None if np.array_equal(y, 2 * x) else "It is not twice x."

    exercise = Exercise("Twice", edge_cases=[(np.ones(2),)], verify=verify)
    assert "changed its input" in str(exercise.attempt(lambda x: np.add(x, x, out=x)))


def test_a_hint_from_another_input_comes_with_that_input():
    hints = {"Mind the sign.": lambda case: case.inputs[0][0] < 0}
    exercise = Exercise("Same", edge_cases=[([1],), ([-7, 2],)], expected=list, hints=hints)
    _, cause, hint, label, given, *_ = str(exercise.attempt(lambda x: [0] * len(x))).splitlines()
    assert "should be -7" in cause and hint == "  Hint: Mind the sign."
    assert label == "  An input that shows it:" and "[-7, 2]" in given


def test_feedback_is_short_whatever_the_result():
    nested = [np.ones((9, 9, 9))] * 50
    nested.append(nested)
    exercise = Exercise("Big", edge_cases=[(np.ones((40, 40, 40)),)], expected=abs)
    for answer in (lambda x: -x, lambda x: nested, lambda x: nested[::-1]):
        assert len(str(exercise.attempt(answer)).splitlines()) < 40


def test_hints_come_one_at_a_time_and_last_when_the_cell_is_run_again(capsys):
    for _ in range(3):
        Exercise("Twice", inputs=rows, expected=abs, hints=Hints(["Look.", "Add."])).hint()
    first, both = "Twice\n  Hint 1 of 2: Look.\n", "  Hint 2 of 2: Add.\n"
    assert capsys.readouterr().out == first + (first + both) * 2
    DOUBLE.hint()
    assert "no hints" in capsys.readouterr().out


def test_the_summary_names_checks_that_did_not_run_and_adds_up_points(capsys):
    DOUBLE.check(lambda x: 2 * x)
    summary()
    assert "Well done" not in capsys.readouterr().out
    set_points({"Double": 2, "Size": 3}, written=4)
    summary()
    assert capsys.readouterr().out.splitlines() == [
        "1 of 2 passed, for 2 of 5 points. Still to do:",
        "  ○ Size: its check has not run",
        "Written answers are not checked here, and can earn 4 more.",
    ]
    Exercise("Size", inputs=rows, expected=len).check(len)
    summary()
    assert "2 of 2 passed, for 5 of 5 points. Well done!" in capsys.readouterr().out


def test_a_forbidden_function_is_seen_though_it_has_a_compiled_twin(backend):
    exercise = Exercise(
        "Sum", edge_cases=[(mg.ones(2, 3),)], expected=lambda g: g.sum(0), forbid=[unbroadcast]
    )
    alias = unbroadcast
    assert exercise.attempt(lambda g: alias(g, (3,))).status == "refused"
    assert exercise.attempt(lambda g: g[0] + g[1]).status == "passed"


def test_jax_counts_as_autodiff_only_where_it_differentiates():
    """Once it is imported, every collection of garbage calls a function of JAX's."""
    jax = pytest.importorskip("jax")
    slope = Exercise("Slope", edge_cases=[(3.0,)], expected=lambda x: 2 * x, forbid=["autodiff"])
    assert slope.attempt(lambda x: (gc.collect(0), 2 * x)[1]).status == "passed"
    assert slope.attempt(lambda x: float(jax.grad(lambda y: y * y)(x))).status == "refused"
