PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run test lint test-install test-slurm bench

run: $(READY)
	$(BIN)/python -m umauc_lightning.train $(ARGS)

test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-install: $(READY)
	$(BIN)/pytest -m install

# Needs root on Debian or Ubuntu.
test-slurm: $(READY)
	command -v slurmctld slurmd >/dev/null || { apt-get update -qq && \
	  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends slurmctld slurmd slurm-client munge; }
	$(BIN)/pytest -m slurm

# LibAUC is only a peer to measure against, and its loss and optimiser need none of its heavy dependencies.
bench: $(READY)
	$(BIN)/pip install --quiet --no-deps libauc==2.0.1
	$(BIN)/python -m benchmarks.step $(ARGS)
	$(BIN)/python -m benchmarks.scaling $(ARGS)
	$(BIN)/python -m benchmarks.many_bags $(ARGS)
	$(BIN)/python -m benchmarks.umauc_plus_cost $(ARGS)

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
