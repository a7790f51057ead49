PYTHON ?= $(shell command -v python3.11 >/dev/null && python3.11 -c '' 2>/dev/null && echo python3.11 || echo python3)
BIN := .venv/bin
BIOME := npx --yes @biomejs/biome@2.2.4

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/judgekit score benchmarks/samples/answers.csv --rubric mmrc --by ability --report demo.html

# Each worker has a core to itself, and the one that finishes first takes over the other's tests.
test: .venv/installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict judgekit
	$(BIN)/lint-imports
	$(BIOME) ci --error-on-warnings

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	@touch $@ .venv/installed
