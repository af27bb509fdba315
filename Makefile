PYTHON ?= python3
BIN := .venv/bin
UV := .venv/uv/bin/uv

.PHONY: demo docs lint pytest test test-minimum

demo: .venv/synced
	$(BIN)/clv demo

docs: .venv/synced
	$(BIN)/python docs/generate_columns.py > docs/columns.md

test: lint pytest

lint: .venv/synced
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests start many processes, which share the bytecode. Some wait for servers, hence a third worker.
pytest: .venv/synced
	$(BIN)/python -m compileall -q clv_dagster
	$(BIN)/pytest -n 3 --dist worksteal

# The tests again, with every direct dependency at its lower bound.
test-minimum: | $(UV)
	$(UV) venv --clear --python $(BIN)/python .venv/minimum
	$(UV) pip install --python .venv/minimum --resolution lowest-direct --group dev --editable '.[compare,dask,postgres]'
	.venv/minimum/bin/pytest -n 2

.venv/synced: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --all-extras --compile-bytecode --python $(BIN)/python
	touch $@

# uv lives beside the environment's packages, not among them, where `uv sync` would remove it.
$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade --target .venv/uv uv
