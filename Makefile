# Every target does its own set-up, in a virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
SITE := 'import sysconfig; print(sysconfig.get_path("purelib"))'
IS_NEW_ENOUGH := 'import sys; sys.exit(sys.version_info < (3, 10))'
WAY_OUT := name Python 3.10 or later, as in: make $(MAKECMDGOALS) PYTHON=python3.12
REFUSE_OLD_PYTHON := $(PYTHON) -c $(IS_NEW_ENOUGH) || { echo "$(PYTHON) is too old, or missing. Please $(WAY_OUT)" >&2; exit 1; }

.PHONY: demo test test-slow test-no-jit test-oldest test-oldest-core test-install test-pipelines test-pipelines-quick bench bench-check bench-solvers bench-peer-solvers bench-analysis bench-strength bench-baselines bench-cards bench-language-model bench-outputs figures docs lint format

demo: $(VENV)/.train ## Train against the five pickers for 35 seconds, and show the result
	$(BIN)/throwdown train pairing-hidden --seconds 35

test: $(VENV)/.dev ## Run the tests
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile -m "not slow"

test-slow: $(VENV)/.dev ## Run the manual's examples, and the tests that take long or start processes
	$(BIN)/python -m pytest -m slow

# The tests that are left out play thousands of moves, which takes minutes this way.
test-no-jit: $(VENV)/.dev ## Run the rule tests with the kernels as plain Python, where every index is checked
	NUMBA_DISABLE_JIT=1 $(BIN)/python -m pytest tests/games/test_against_reference.py tests/games/test_playthroughs.py \
		tests/games/test_deals.py tests/engine/test_batch.py tests/envs/test_aec.py tests/sealed/test_rules.py \
		tests/engine/test_layers_in_lanes.py tests/engine/test_compiled_opponents.py::test_each_seats_return_is_paid_in_full \
		-k "not (equally_likely or says_nothing or largest_board or compiled_opponent_plays)"

# The oldest torch has only a build of several GB.
test-oldest: test-oldest-core $(VENV)-oldest-extras/.ready ## Test with the lowest declared versions, of the train and jax extras too
	$(VENV)-oldest-extras/bin/python -m pytest -m "not slow" tests/install/test_oldest.py tests/training/test_networks.py \
		tests/training/test_recurrent.py tests/adapters tests/pipelines/test_jax.py

test-oldest-core: $(VENV)-oldest/.ready
	$(VENV)-oldest/bin/python -m pytest tests/install/test_oldest.py tests/envs tests/cli tests/engine/test_batch.py \
		tests/agents/test_agent_file.py tests/agents/test_shipped.py tests/solvers/test_cache.py \
		tests/play/test_terminal.py

test-install: $(VENV)/.dev ## Install a wheel and a git URL outside the checkout, and play and train with them
	$(BIN)/python -m pytest tests/install/test_install.py

test-pipelines-quick: $(VENV)/.dev $(VENV)-bench/.ready
	$(BIN)/python -m pytest -m "not slow" tests/pipelines/test_sb3_and_torch.py
	$(VENV)-bench/bin/python -m pytest -m "not slow" tests/pipelines/test_openspiel.py tests/pipelines/test_jax.py \
		tests/pipelines/test_language_models.py

# Ray asks cloud addresses at start, so it gets a network of its own. That needs Linux, root and iproute2.
test-pipelines: $(foreach extra,openspiel torchrl tianshou rllib bench trl inspect,$(VENV)-$(extra)/.ready) ## Train with each library
	command -v ip >/dev/null || (apt-get update && apt-get install --yes iproute2)
	$(BIN)/python -m pytest tests/pipelines/test_sb3_and_torch.py
	$(VENV)-openspiel/bin/python -m pytest tests/pipelines/test_openspiel.py
	$(VENV)-torchrl/bin/python -m pytest tests/pipelines/test_torchrl.py
	$(VENV)-tianshou/bin/python -m pytest tests/pipelines/test_tianshou.py
	$(VENV)-bench/bin/python -m pytest tests/pipelines/test_jax.py tests/pipelines/test_language_models.py
	$(VENV)-trl/bin/python -m pytest tests/pipelines/test_trl.py
	$(VENV)-inspect/bin/python -m pytest tests/pipelines/test_inspect.py
	$(VENV)-rllib/bin/python -m pip install --quiet submitit
	.ci/loopback-only $(VENV)-rllib/bin/python -m pytest tests/pipelines/test_rllib.py tests/pipelines/test_ray_sweep.py \
		tests/pipelines/test_executors.py

bench: $(VENV)-bench/.ready ## Measure speed beside the peers
	$(VENV)-bench/bin/python -m benchmarks.speed
	$(VENV)-bench/bin/python -m benchmarks.presets
	$(VENV)-bench/bin/python -m benchmarks.views

bench-check: $(VENV)-bench/.ready ## Run all benchmark code for a few steps, untimed
	$(VENV)-bench/bin/python -m benchmarks.speed --check
	$(VENV)-bench/bin/python -m benchmarks.presets --check
	$(VENV)-bench/bin/python -m benchmarks.peer_solvers --check
	$(BIN)/python -m benchmarks.views --check
	$(BIN)/python -m benchmarks.solvers --check
	$(BIN)/python -m benchmarks.own_network --check
	$(BIN)/python -m benchmarks.own_network --mixture --check
	$(BIN)/python -m benchmarks.sealed --check
	$(BIN)/python -m benchmarks.analysis --check
	$(BIN)/python -m benchmarks.strength --check

bench-solvers: $(VENV)/.train ## Time the solvers from an empty cache
	$(BIN)/python -m benchmarks.solvers
	$(BIN)/python -m benchmarks.own_network
	$(BIN)/python -m benchmarks.own_network --mixture
	$(BIN)/python -m benchmarks.sealed --largest

# LiteEFG is built from source, with a C++ compiler. It pins an old JAX, which its solvers do not use.
bench-peer-solvers: $(VENV)-bench/.ready ## Time the solvers beside OpenSpiel's and LiteEFG's
	$(VENV)-bench/bin/python -m pip install --quiet pandas
	$(VENV)-bench/bin/python -m pip install --quiet --no-deps liteefg
	$(VENV)-bench/bin/python -m benchmarks.peer_solvers

bench-analysis: $(VENV)/.train ## Time analyze, the oracle and states, and compare regret's variance with the return's
	$(BIN)/python -m benchmarks.analysis

bench-strength: $(VENV)/.train ## Train to each target on three seeds; it goes on where it was stopped
	$(BIN)/python -m benchmarks.strength

bench-baselines: $(VENV)-bench/.ready ## Train the stored baselines again; it goes on from the runs in runs/baselines
	$(BIN)/python -m benchmarks.baselines equilibrium
	$(BIN)/python -m benchmarks.baselines mixing
	$(BIN)/python -m benchmarks.baselines memory
	$(VENV)-bench/bin/python -m pip install --quiet dm-tree
	$(VENV)-bench/bin/python -m benchmarks.nfsp_check

bench-cards: $(VENV)/.train ## Measure the shipped agents, and the exact baselines
	$(BIN)/python -m benchmarks.cards

bench-language-model: $(VENV)-trl/.ready ## Download a small language model, and train it with TRL
	$(VENV)-trl/bin/python -m benchmarks.language_model

bench-outputs: $(VENV)/.dev ## Store what the manual's examples print
	$(BIN)/python -m benchmarks.outputs

figures: $(VENV)/.train ## Rewrite the manual's figures and the agents' cards from benchmarks/results/
	$(BIN)/python -m benchmarks.figures

# With ruff on the path, mkdocstrings wraps long signatures.
docs: $(VENV)-docs/.ready ## Build the manual and the API reference into site/; a warning is an error
	PATH="$(abspath $(BIN)):$$PATH" $(VENV)-docs/bin/python -m mkdocs build --strict

lint: $(VENV)/.dev ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(VENV)/.dev ## Mend style
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

.PHONY: usable-python usable-venv
usable-python:
	@$(REFUSE_OLD_PYTHON)

usable-venv:
	@test -e $(BIN)/python || { $(REFUSE_OLD_PYTHON); $(PYTHON) -m venv $(VENV); }
	@$(BIN)/python -c $(IS_NEW_ENOUGH) || { echo "The Python of $(VENV) is too old. Delete $(VENV), and $(WAY_OUT)" >&2; exit 1; }

$(VENV)/.train: pyproject.toml constraints.txt | usable-venv
	$(PIP) --editable ".[train,render]"
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | usable-venv
	$(PIP) --editable ".[train,render,sheets,dev]"
	touch $(VENV)/.train $@

# Each `name>=version` among the core dependencies becomes `name==version`. It borrows nothing, so nothing newer gets in.
LOWEST = $(shell sed -n '/^dependencies = /,/^]/s/ *"\([^>]*\)>=\([^,"]*\).*/\1==\2/p' pyproject.toml)
$(VENV)-oldest/.ready: pyproject.toml Makefile | usable-python
	$(PYTHON) -m venv --clear $(VENV)-oldest
	$(VENV)-oldest/bin/python -m pip install --quiet --editable ".[render]" $(LOWEST) pytest hypothesis pexpect pyte
	touch $@

# The same for the extras. They need newer core dependencies than the lowest.
LOWEST_EXTRAS = $(shell grep -E '^(train|jax) = ' pyproject.toml | grep -o '[a-z0-9-]*>=[0-9.]*' | sed 's/>=/==/')
$(VENV)-oldest-extras/.ready: pyproject.toml Makefile | usable-python
	$(PYTHON) -m venv --clear $(VENV)-oldest-extras
	$(VENV)-oldest-extras/bin/python -m pip install --quiet --editable . $(LOWEST_EXTRAS) flax mctx pytest hypothesis
	touch $@

# An environment for one extra. It borrows what the main one has, and installs nothing into that.
$(VENV)-%/.ready: $(VENV)/.dev
	$(BIN)/python -m venv $(VENV)-$*
	echo "$$($(BIN)/python -c $(SITE))" > "$$($(VENV)-$*/bin/python -c $(SITE))/borrowed.pth"
	$(VENV)-$*/bin/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
