PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint requirements.lock
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
CLIENTS := .assets/clients
FETCH := $(BIN)/python scripts/fetch_assets.py
# One thread each: with the other core busy, torch's threads mostly wait for one another.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal
export POSTERN_MODEL_DIR ?= $(CURDIR)/.assets/models

.PHONY: demo run test test-slow test-postgres test-peers lint assets clients lock

demo: .venv/serving
	$(FETCH)
	$(BIN)/postern demo

# A site that exists has its weights, and must start without a download.
run: .venv/serving
	test -e "$${POSTERN_DATA_DIR:-postern-data}/postern.db" || $(FETCH)
	$(BIN)/postern serve

test: assets
	$(PYTEST) -m 'not peers and not slow'

test-slow: assets
	$(PYTEST) -m 'slow and not peers'

# Of the slow peers, only the fuzzer sends values that one database takes and the other refuses.
test-postgres: assets
	$(PYTEST) --postgres tests/app -k 'not peers or test_fuzzing'

# One at a time, as they play video in real time.
test-peers: assets
	OMP_NUM_THREADS=1 $(BIN)/pytest -m peers

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

assets: .venv/installed
	$(FETCH) --tests

# Other makers' programs, for the tests. CompreFace's Python SDK needs an old urllib3, and the
# OSDP panel is imported by the same name as our libosdp, so each has its own environment.
clients:
	$(PYTHON) -m venv $(CLIENTS)/python
	$(CLIENTS)/python/bin/pip install --quiet compreface-sdk==0.6.0 'urllib3<2'
	$(PYTHON) -m venv $(CLIENTS)/panel
	$(CLIENTS)/panel/bin/pip install --quiet osdp==1.6
	npm install --silent --no-save --prefix $(CLIENTS) @exadel/compreface-js-sdk@1.0.0 oidc-provider@9.16.1

# Records .venv as it is. Without "+cpu", one lock serves every build of torch.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' >requirements.lock

# PyPI's torch for Linux brings 4 GB of CUDA libraries, so without a GPU its CPU build comes first.
.venv/serving: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	command -v nvidia-smi >/dev/null \
	  || $(INSTALL) --no-deps --retries 0 --timeout 15 --index-url $(TORCH_INDEX) torch torchvision \
	  || echo "$(TORCH_INDEX) cannot be reached, so torch comes from PyPI."
	$(INSTALL) --editable '.[oidc,postgres,scim]'
	touch $@

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable '.[dev]'
	$(INSTALL) --no-deps --editable ./door
	touch $@ .venv/serving
