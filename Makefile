# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses=3 --dist=worksteal

.PHONY: demo test test-all lint docs ui cluster test-cluster constraints hf

demo: .venv/.local
	$(BIN)/bbq demo

ui: .venv/.local
	$(BIN)/bbq ui

test: .venv/.everything
	$(PYTEST) -m 'not slow and not statistical' $(PYTEST_ARGS)

test-all: .venv/.everything
	$(PYTEST) $(PYTEST_ARGS)

# Apart from the rest, because it is large. Without it, the tests of hf: models skip.
hf: .venv/.hf

lint: .venv/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.everything
	$(BIN)/python -m bbq_assets_tests.support.reference

cluster: .venv/.everything
	$(BIN)/python -m benchmarks.local_cluster

test-cluster: .venv/.everything
	BBQ_TEST_CLUSTER=1 $(BIN)/pytest bbq_assets_tests/cluster $(PYTEST_ARGS)

constraints: .venv/.everything
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit("bbq-assets needs Python 3.11 to 3.14. Try: make PYTHON=python3.11" if not (3, 11) <= sys.version_info < (3, 15) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

.venv/.local: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing into .venv."
	$(INSTALL) --editable '.[local]'
	@touch $@

.venv/.everything: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing into .venv."
	$(INSTALL) --editable '.[local,cluster,mlflow,dev]'
	@touch $@ .venv/.local

# pip gets torch, since its settings are where a machine says that it wants the CPU build.
.venv/.hf: .venv/.everything
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt torch
	$(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt --editable '.[hf]'
	@touch $@
