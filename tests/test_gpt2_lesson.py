"""Lesson 14's own code, the cells tagged `model`, against the transformers library."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import minigrad as mg

LESSON = Path(__file__).parents[1] / "notebooks" / "14_gpt2.ipynb"
TEXT = "The naïve café owner counted 1,234 cups.\nNobody knew why, and nobody asked. "


def run_lesson():
    names = {}
    for cell in json.loads(LESSON.read_text(encoding="utf-8"))["cells"]:
        if "model" in cell["metadata"].get("tags", []):
            exec("".join(cell["source"]), names)
    return SimpleNamespace(**names)


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch")
    return pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def lesson(transformers):
    return run_lesson()


@pytest.fixture(scope="module")
def original(transformers, lesson):
    return transformers.AutoModelForCausalLM.from_pretrained(lesson.NAME).requires_grad_(False)


@pytest.fixture(scope="module")
def tokenizer(transformers, lesson):
    return transformers.AutoTokenizer.from_pretrained(lesson.NAME)


@pytest.mark.ci
@pytest.mark.parametrize(("batch", "length"), [(1, 1), (3, 17), (1, 1024)])
def test_logits_agree(lesson, original, tokenizer, backend, batch, length):
    ids = (
        tokenizer(TEXT * 60, return_tensors="pt").input_ids[0, : batch * length].view(batch, length)
    )
    ours = lesson.model(mg.tensor(ids.numpy())).numpy()
    theirs = original(ids).logits.numpy()
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs).max() < 1e-3


@pytest.mark.ci
def test_tokens_and_the_likeliest_text_agree(lesson, original, tokenizer):
    prompt = tokenizer(TEXT.strip(), return_tensors="pt")
    assert lesson.encode(TEXT.strip()).tolist() == prompt.input_ids.tolist()
    written = original.generate(**prompt, max_new_tokens=12, do_sample=False)
    assert lesson.generate(TEXT.strip(), 12, top_k=1) == tokenizer.decode(written[0])


@pytest.mark.parametrize("package", ["huggingface_hub", "tokenizers"])
def test_a_missing_extra_gives_the_command(monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match="%pip install huggingface_hub tokenizers"):
        run_lesson()
