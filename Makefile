PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PYTEST = $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
GPU_TESTS = $(shell grep -rl mark.cuda tests --include='test_*.py')
FLOORS_VENV ?= .venv-floors
# Compiling all of torch takes pip longer than installing it. Python caches what it imports instead, so it must be free to.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint test-release test-floors test-gpu bench notebooks

run: $(READY)
	$(BIN)/python -m umauc_lightning.train $(ARGS)

test: lint
	$(PYTEST) $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# SLURM, installs, notebooks, the extras and other slow tests. SLURM needs root on Debian or Ubuntu.
test-release: $(READY)
	command -v slurmctld slurmd >/dev/null || { apt-get update -qq && \
	  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends slurmctld slurmd slurm-client munge; }
	$(PYTEST) -m release $(ARGS)

# The tests, on the lowest version of each dependency that pyproject.toml allows. The second venv takes several GB.
test-floors:
	test -x $(FLOORS_VENV)/bin/python || $(PYTHON) -m venv $(FLOORS_VENV)
	$(FLOORS_VENV)/bin/python tests/floors.py > $(FLOORS_VENV)/floors.txt
	$(FLOORS_VENV)/bin/pip install --quiet --no-compile --constraint $(FLOORS_VENV)/floors.txt --editable '.[dev]'
	$(FLOORS_VENV)/bin/pytest --numprocesses auto --maxprocesses 4 $(ARGS)

# Needs a CUDA GPU. The benchmarks run even if a test fails, and the target fails at the end.
test-gpu: $(READY)
	$(BIN)/pytest -m cuda --require-gpu --collect-only -qq $(GPU_TESTS)
	$(BIN)/umauc data kmnist
	$(BIN)/pip install --quiet --no-deps libauc==2.0.1
	$(BIN)/pytest -m cuda --require-gpu --numprocesses auto --maxprocesses 8 $(GPU_TESTS); tests=$$?; \
	$(BIN)/python -m benchmarks.step --device cuda && \
	$(BIN)/python -m benchmarks.step --device cuda --rounds 2 compile=true && exit $$tests

# LibAUC is only a peer to measure against, and its loss and optimiser need none of its heavy dependencies.
bench: $(READY)
	$(BIN)/pip install --quiet --no-deps libauc==2.0.1
	$(BIN)/python -m benchmarks.step $(ARGS)
	$(BIN)/python -m benchmarks.scaling $(ARGS)
	$(BIN)/python -m benchmarks.many_bags $(ARGS)
	$(BIN)/python -m benchmarks.umauc_plus_cost $(ARGS)

# Runs the notebooks in a scratch folder, and stores them with their outputs.
notebooks: $(READY)
	scratch=$$(mktemp -d) && cp notebooks/*.ipynb $$scratch && \
	  PATH=$(abspath $(BIN)):$$PATH jupyter execute --inplace $$scratch/*.ipynb && \
	  cp $$scratch/*.ipynb notebooks && rm -r $$scratch

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@
