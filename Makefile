PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo install lint test test-slow docs constraints

demo: install
	$(BIN)/whyrec demo

test: install
	$(BIN)/pytest -m "not slow"

test-slow: install
	$(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: install
	$(BIN)/python scripts/reference.py

install: $(VENV)/installed
	@scripts/ensure-java $(VENV)
	@$(BIN)/python -m whyrec.jobs.spark
	@$(BIN)/python -m whyrec.warm_up

$(VENV)/installed: pyproject.toml setup.cfg constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "whyrec needs Python 3.11: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Pins what the dependencies depend on. Run it, with uv, after changing a version in pyproject.toml.
constraints:
	uv pip compile --quiet --python-version 3.11 --extra dev --no-annotate --no-header \
		--output-file constraints.txt pyproject.toml
