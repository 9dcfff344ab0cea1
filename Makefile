VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo install pipeline lint test test-slow docs constraints

demo: pipeline
	$(BIN)/whyrec demo

test: install
	$(BIN)/pytest -m "not slow"

test-slow: install
	$(BIN)/pytest -m slow

lint: pipeline
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: pipeline
	$(BIN)/python scripts/reference.py

install: pipeline
	@scripts/ensure-postgres $(VENV)

# All that the stages need. Only Airflow needs PostgreSQL.
pipeline: $(VENV)/installed
	@scripts/ensure-java $(VENV)
	@$(BIN)/python -m whyrec.jobs.spark
	@$(BIN)/python -m whyrec.warm_up

$(VENV)/installed: .python-version pyproject.toml setup.cfg constraints.txt
	@scripts/ensure-python $(VENV)
	$(BIN)/uv pip install --quiet --python $(VENV) --compile-bytecode \
		--constraint constraints.txt --editable ".[dev]"
	@touch $@

# Pins what the dependencies depend on. Run it after changing a version in pyproject.toml.
constraints:
	@scripts/ensure-python $(VENV)
	$(BIN)/uv pip compile --quiet --python $(VENV) --upgrade --extra dev --no-annotate --no-header \
		--output-file constraints.txt pyproject.toml
