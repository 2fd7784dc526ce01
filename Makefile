# Every target does its own set-up, in a virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
SITE := 'import sysconfig; print(sysconfig.get_path("purelib"))'

.PHONY: demo test bench bench-check bench-solvers bench-strength lint format clean

demo: $(VENV)/.train ## Train against the five pickers for 35 seconds, and show the result
	$(BIN)/throwdown train pairing-hidden --seconds 35

test: $(VENV)/.dev ## Run the tests
	$(BIN)/python -m pytest

bench: $(VENV)-bench/.ready ## Measure speed beside the peers
	$(VENV)-bench/bin/python -m benchmarks.speed

bench-check: $(VENV)-bench/.ready ## Run all benchmark code for a few steps, untimed
	$(VENV)-bench/bin/python -m benchmarks.speed --check
	$(BIN)/python -m benchmarks.solvers --check
	$(BIN)/python -m benchmarks.strength --check

bench-solvers: $(VENV)/.train ## Time the solvers from an empty cache
	$(BIN)/python -m benchmarks.solvers

bench-strength: $(VENV)/.train ## Train to each target on three seeds; it goes on where it was stopped
	$(BIN)/python -m benchmarks.strength

lint: $(VENV)/.dev ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(VENV)/.dev ## Mend style
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

clean: ## Forget compiled kernels
	find throwdown_env -name __pycache__ -prune -exec rm -r {} +

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.train: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[train]"
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[train,render,dev]"
	touch $@ $(VENV)/.train

# An environment for one extra. It borrows what the training one has, and installs nothing into that.
$(VENV)-%/.ready: $(VENV)/.train
	$(PYTHON) -m venv $(VENV)-$*
	echo "$$($(BIN)/python -c $(SITE))" > "$$($(VENV)-$*/bin/python -c $(SITE))/borrowed.pth"
	$(VENV)-$*/bin/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
