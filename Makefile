# Each target works alone in a fresh clone: it makes .venv and builds what it needs there.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
COMPILED := pyproject.toml setup.py $(wildcard minigrad_fast/*.pyx minigrad_fast/*.pxd minigrad_fast/loops/*)
LESSONS := $(filter-out notebooks/14_%,$(sort $(wildcard notebooks/*.ipynb)))

.PHONY: demo lab test lessons notebooks lint bench sanitize check-installs clean
.PRECIOUS: $(VENV)/extra-%

demo: $(VENV)/built
	$(BIN)/minigrad demo $(ARGS)

lab: $(VENV)/built $(VENV)/extra-lab
	$(BIN)/minigrad lab $(ARGS)

test: $(VENV)/built $(VENV)/extra-test
	$(BIN)/python -c "import minigrad_fast"
	$(BIN)/pytest -q -m "not ci"
	$(BIN)/pytest -q --nbval $(LESSONS)

lessons: $(VENV)/built $(VENV)/extra-test
	$(BIN)/pytest -q --nbval $(LESSONS)

notebooks: $(VENV)/built $(VENV)/extra-test
	$(BIN)/python -m tools.store_notebooks $(ARGS) $(LESSONS)

lint: $(VENV)/built $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" $(BIN)/cython-lint minigrad_fast/*.pyx minigrad_fast/*.pxd
	$(BIN)/mypy

bench: $(VENV)/built $(VENV)/extra-bench
	$(BIN)/python -m benchmarks $(ARGS)

sanitize: $(VENV)/built $(VENV)/extra-test
	tools/sanitize.sh $(BIN)/python

check-installs:
	tools/check_installs.sh $(ARGS)

clean:
	rm -rf $(VENV) build minigrad.egg-info minigrad_fast/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/built: $(COMPILED) | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

# An extra's packages alone: installing ".[extra]" would compile everything again.
$(VENV)/extra-%: pyproject.toml | $(VENV)/built
	$(BIN)/python tools/requirements.py $* > $@.txt
	$(BIN)/python -m pip install -q -r $@.txt
	touch $@
