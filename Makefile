# PYTHON only installs uv, so any version will do. uv finds or downloads the version in .python-version.
PYTHON ?= python3
UV := .uv/bin/uv
BIN := .venv/bin

# Python caches bytecode on import. Most installed modules are never imported, so none is compiled in advance.
unexport PYTHONDONTWRITEBYTECODE

# uv selects the build of torch for this machine's GPU driver, or the CPU build, from PyTorch's own index.
# Where that index is unreachable, the standard build is installed: it is larger, and also runs on a CPU.
pip_install = $(UV) pip install --python .venv --editable '$(1)'
install = $(pip_install) --torch-backend auto \
	|| { echo "Installing the standard build of torch instead."; $(pip_install); }

.PHONY: demo test lint setup

demo: setup
	$(BIN)/python -m cocolot demo

# Test files run in parallel, on one thread each.
test: .venv/installed-dev setup
	COCOLOT_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 \
		--dist loadfile --no-loadscope-reorder $(TESTS)

lint: .venv/installed-dev node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

# Building the default tracker once downloads its weights and compiles its networks. Later it takes seconds.
setup: .venv/installed
	$(BIN)/python scripts/prepare.py

# Node.js is needed only to lint the review page.
node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

.venv/installed-dev: .venv/installed
	$(call install,.[dev])
	touch $@

# An environment of another Python version is replaced.
.venv/installed: setup.cfg pyproject.toml .python-version | $(UV)
	$(BIN)/python --version 2>/dev/null | grep -qF "Python $$(cat .python-version)." || $(UV) venv --clear --seed .venv
	$(call install,.)
	touch $@

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/python -m pip install --quiet uv
