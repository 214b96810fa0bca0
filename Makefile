PYTHON ?= python3
BIN := .venv/bin
NODE_BIN := .tools/node_modules/.bin
PORT ?= 8000

.PHONY: run setup test lint test-slow test-faults test-soak test-integrations bench

run: setup
	$(BIN)/maskwright serve --port $(PORT) --sample

setup: .venv/.installed
	@scripts/need redis-server redis-server redis

test: lint setup
	@scripts/need chromium chromium chromium
	@scripts/need ip iproute2
	$(BIN)/pytest

lint: .venv/.dev-installed .tools/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NODE_BIN)/biome lint --error-on-warnings
	$(NODE_BIN)/tsc

test-slow: .venv/.dev-installed setup
	$(BIN)/pytest -m slow

test-faults: .venv/.dev-installed setup
	$(BIN)/pytest -m faults -s

test-soak: .venv/.dev-installed setup
	$(BIN)/pytest -m soak -s

test-integrations: .venv/.dev-installed .tools/.installed setup
	@scripts/need chromium chromium chromium
	@scripts/need ip iproute2
	@scripts/need firefox-esr firefox-esr
	scripts/integration-tools
	$(BIN)/pytest -m integrations

bench: .venv/.dev-installed setup
	$(BIN)/python -m benchmarks $(TOPICS)

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev-installed: .venv/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.tools/.installed: Makefile
	@scripts/need npm npm node
	npm install --silent --save-exact --prefix .tools axe-core@4.14.1 @biomejs/biome@2.6.12 typescript@7.1.2
	touch $@
