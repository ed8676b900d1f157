import re

import pytest

import minigrad as mg
from minigrad.cli import main


def test_the_demo_learns_the_digits(tmp_path, capsys):
    picture = tmp_path / "demo.png"
    with mg.backend("fast"):
        assert main(["demo", "--output", str(picture)]) == 0
    printed = capsys.readouterr().out
    assert "a sample: 6,000" in printed and "backend:   fast" in printed
    assert float(re.search(r"accuracy: +([\d.]+)%", printed)[1]) >= 96
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--data", "has no train-images-idx3-ubyte"), ("--output", "cannot save the picture")],
)
def test_a_bad_path_is_named_before_training(option, cause, tmp_path, capsys):
    assert main(["demo", option, str(tmp_path)]) == 1
    assert cause in capsys.readouterr().err


def test_doctor(capsys):
    assert main(["doctor"]) == 0
    assert repr(mg.backends()) in capsys.readouterr().out
