PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test browser lowest lint course benchmarks

demo: .venv/.has-demo
	$(BIN)/ssvm-cvx demo

test: .venv/.has-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto

# JupyterLab, driven in a headless Chromium, which must be on the PATH.
browser: .venv/.has-browser
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q integration

# The manual's snippets, and the tests of input, with each dependency at its lower bound. That needs Python 3.11.
lowest: .venv-lowest/.ready
	OPENBLAS_NUM_THREADS=1 .venv-lowest/bin/pytest -q $(addprefix tests/test_,docs.py inputs.py tables.py estimators.py cli*.py)

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

course: .venv/.has-notebooks
	$(BIN)/jupyter lab notebooks

benchmarks: .venv/.has-benchmarks
	$(BIN)/python -m benchmarks

.venv-lowest/.ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	grep -o '"[a-z][^";]*>=[0-9.]*' pyproject.toml | sed 's/"//; s/\[.*\]//; s/>=/==/' > .venv-lowest/pins.txt
	.venv-lowest/bin/python -m pip install --quiet --constraint .venv-lowest/pins.txt --editable ".[test]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter demo,$*),,[$*])"
	touch $@
