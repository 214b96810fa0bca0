PYTHON ?= python3
BIN := .venv/bin
NODE_BIN := .tools/node_modules/.bin
PORT ?= 8000
PEERS ?= .tools/peers
SERVED_TESTS := tests/browser tests/e2e tests/faults

.PHONY: run setup test test-served test-rest lint test-slow test-faults test-soak test-integrations bench

run: setup
	$(BIN)/maskwright serve --port $(PORT) --sample

setup: .venv/.installed
	@scripts/need redis-server redis-server redis

test: lint setup
	@scripts/need chromium chromium chromium
	@scripts/need ip iproute2
	$(MAKE) --jobs=2 --keep-going test-served test-rest

# The two halves of `test`. Each mostly waits for one core, so they run side by side.
test-served:
	$(BIN)/pytest $(SERVED_TESTS)

test-rest:
	$(BIN)/pytest $(addprefix --ignore=,$(SERVED_TESTS))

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

bench: .venv/.dev-installed $(PEERS)/.installed setup
	PEERS="$(PEERS)" DATA="$(DATA)" $(BIN)/python -m benchmarks $(TOPICS)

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

# Apart from ours, because torchvision needs the very PyTorch that it was built with.
$(PEERS)/.installed:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --no-compile torch==2.14.1 torchvision==0.29.1 \
		transformers==5.27.1 supervision==0.34.4 opencv-python-headless==5.1.0.95
	touch $@
