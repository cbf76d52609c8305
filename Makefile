PYTHON ?= python3
BIN := .venv/bin

.PHONY: test lint

$(BIN)/auditcli: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[cluster,dev]"
	touch $@

test: $(BIN)/auditcli
	$(BIN)/pytest -q -n auto

lint: $(BIN)/auditcli
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
