PYTHON ?= python3
BIN := .venv/bin
export POSTERN_MODEL_DIR ?= $(CURDIR)/.assets/models

.PHONY: demo run test lint assets

demo: assets
	$(BIN)/postern demo

run: assets
	$(BIN)/postern serve

test: assets
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

assets: .venv/installed
	$(BIN)/python scripts/fetch_assets.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
