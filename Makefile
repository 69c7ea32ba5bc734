PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo device-check test test-floors

setup: .venv/installed

.venv/installed: setup.cfg requirements.txt constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/codedetect demo

device-check: setup
	$(BIN)/accelerate launch run_scripts/check_device.py

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile --no-loadscope-reorder

# The oldest versions that requirements.txt and setup.cfg allow, in an environment of their own.
.venv-floors/installed: setup.cfg requirements.txt
	$(PYTHON) -m venv .venv-floors
	(cat requirements.txt; grep -m 1 'peft>=' setup.cfg) | sed -e 's/>=/==/' -e 's/,<.*//' > .venv-floors/floors.txt
	.venv-floors/bin/pip install --quiet --constraint .venv-floors/floors.txt --editable ".[dev]"
	touch $@

test-floors: .venv-floors/installed
	.venv-floors/bin/pytest --quiet --numprocesses 2 --dist loadfile --no-loadscope-reorder
