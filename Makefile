PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint jobs pins zip

demo: .venv/installed
	$(BIN)/geobn demo -o demo-output --overwrite

test: .venv/dev-installed
	$(BIN)/python -m pytest
	$(BIN)/python tests/in_qgis/run.py

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# After changing a job's options.
jobs: .venv/installed
	$(BIN)/python -m geobn.cli.worker --jobs > qgis_plugin/jobs.json
	$(BIN)/python tools/write_reference.py > docs/reference.md

# After changing the dependencies.
pins: .venv/dev-installed
	$(BIN)/python tools/pin_requirements.py $(ARGS)

zip: .venv/dev-installed
	$(BIN)/python tools/package_plugin.py $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
