PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint course benchmarks

demo: .venv/.has-demo
	$(BIN)/ssvm-cvx demo

test: .venv/.has-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

course: .venv/.has-notebooks
	$(BIN)/jupyter lab notebooks

benchmarks: .venv/.has-benchmarks
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter demo,$*),,[$*])"
	touch $@
