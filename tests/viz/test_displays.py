import html
import inspect
import re
import subprocess
import sys

import numpy as np
import pytest

import minigrad as mg
from minigrad import scalar, viz
from minigrad.core.primitive import PRIMITIVES
from minigrad.viz.grids import tensor_html
from minigrad.viz.table import number


def cells(page):
    return re.findall("<td[^>]*>([^<]*)</td>", page)


@pytest.mark.parametrize(
    ("x", "text"),
    [(-0.0, "0"), (0.1 + 0.2, "0.3"), (-1e-7, "-1e-7"), (999.7, "1000"), (2.5e10, "2.5e10"),
     (12345.6, "12346"), (np.nan, "nan"), (-np.inf, "-inf")],
)  # fmt: skip
def test_numbers(x, text):
    assert number(x) == text


def test_a_table_as_text():
    rows = [["matmul", 1200, 0.12345], ["tanh", 3, None]]
    table = viz.Table("Profile", ["kernel", "calls", "s"], rows, highlight=1, bars=[4, 1], note="n")
    assert repr(table).split("\n") == [
        "Profile",
        "  kernel  calls      s",
        "  matmul  1,200  0.123  ####################",
        "> tanh        3         #####",
        "n",
    ]


def test_a_table_escapes_everything_and_survives_odd_bars():
    table = viz.Table("<x>", ["<x>"], [["<x>"]] * 3, bars=[np.nan, np.inf, 0], note="<x>")
    assert "<x>" not in table._repr_html_() and table._repr_html_().count("&lt;x&gt;") == 6
    assert re.findall(r"width:(\d+)px", table._repr_html_()) == ["0", "120", "0"]
    assert repr(viz.Table("Empty", ["a"], [], bars=[])) == "Empty\na"


@pytest.mark.parametrize(
    ("rows", "options"), [([[1, 2]], {}), ([[1]], {"highlight": 1}), ([[1]], {"bars": [1, 2]})]
)
def test_a_table_refuses_parts_that_do_not_fit(rows, options):
    with pytest.raises((ValueError, IndexError), match="row"):
        viz.Table("", ["a"], rows, **options)


def test_a_small_tensor_is_a_grid():
    assert cells(tensor_html(mg.tensor([[1.5, -0.0], [mg.nan, -2]]))) == ["1.5", "0", "nan", "-2"]
    assert cells(tensor_html(mg.tensor([123456789, 1]))) == ["123456789", "1"]
    assert tensor_html(mg.ones(2, 3, 4, 4) > 0).count("<table") == 6
    assert "&lt;exp backward&gt;" in tensor_html(mg.ones(2, requires_grad=True).exp())


def test_other_tensors_stay_text():
    shown = [tensor_html(x) for x in (mg.tensor(1.0), mg.ones(0, 3), mg.ones(50, 50))]
    mg.trace(lambda x: shown.append(tensor_html(x)) or x, mg.ones(2))
    mg.set_printoptions(precision=8)
    try:
        shown.append(tensor_html(mg.ones(2)))
    finally:
        mg.set_printoptions(profile="default")
    assert shown == [None] * 5


@pytest.mark.parametrize("name", sorted(PRIMITIVES))
def test_every_primitive_has_its_declaration(name):
    assert f'"{name}"' in viz.source(name).text


def test_source_of_each_kind():
    assert viz.source(mg.tanh).text == viz.source("tanh").text
    assert viz.source(mg.sigmoid).text.startswith("def _sigmoid")
    assert viz.source(mg.Value.backward).text.startswith("def backward(self)")
    assert viz.source(mg.Tensor.T).text.startswith("@property")
    assert viz.source(scalar).text == inspect.getsource(scalar).strip()
    assert viz.source(scalar, name="Value").text == viz.source(mg.Value).text


def test_colouring_keeps_the_code_and_names_no_local_path():
    shown = viz.source(scalar)
    bare = html.unescape(re.sub("<[^>]*>", "", shown._repr_html_()))
    assert bare == "minigrad/scalar.py" + shown.text


def test_one_function_of_a_cython_file(tmp_path):
    kernel = "@boundscheck(False)\ncdef void add(\n    int n,\n) nogil:\n    n += 1\n\n    n -= 1"
    path = tmp_path / "k.pyx"
    path.write_text(f"def add_all():\n    pass\n\n{kernel}\n\n\ndef other():\n    pass\n")
    assert viz.source(path, name="add").text == kernel
    with pytest.raises(ValueError, match="defines no 'sub'"):
        viz.source(path, name="sub")


def test_colouring_marks_the_name_that_is_defined_and_not_its_type(tmp_path):
    path = tmp_path / "k.pyx"
    path.write_text(
        "cdef inline float* first(const float* x):\n    cdef Row y = make(x)\n\n"
        "cdef class Row:\n    def size(self, n: int):\n        return len(self)\n"
    )
    page = viz.source(path)._repr_html_()
    assert re.findall(r"#2f81dd[^>]*>(\w+)", page) == ["first", "Row", "size"]
    assert re.findall(r"#a95fdb[^>]*>(\w+)", page)[:4] == ["cdef", "inline", "const", "cdef"]


def test_source_says_what_it_cannot_show():
    with pytest.raises(ValueError, match="not a primitive"):
        viz.source("tan h")
    with pytest.raises(TypeError, match="no Python source"):
        viz.source(len)


def test_installing_is_cheap_and_registers_each_display():
    pytest.importorskip("IPython")
    code = """
import sys
from minigrad.viz.notebook import install
install()
assert "IPython" not in sys.modules
from IPython import InteractiveShell
shell = InteractiveShell.instance()
install()
assert "matplotlib" not in sys.modules and "minigrad.nn" not in sys.modules
import minigrad as mg
program, model = mg.trace(mg.exp, mg.ones(2)), mg.nn.Linear(2, 3)
for x in model, model.weight, mg.ones(2), program, program.stages(), program.stages()["fusion"]:
    shown = shell.display_formatter.format(x)[0]
    assert shown["text/plain"] == repr(x) and "<div" in shown["text/html"], x
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
