PYTHON ?= python3
VENV ?= .venv
SEEDS ?= 1 2 3 4 5 6 7 8 9 10
BIN := $(VENV)/bin

.PHONY: demo test chaos bench lint install constraints

demo: install
	@exec $(BIN)/l2b up --demo $(ARGS)

test: install
	$(BIN)/pytest $(ARGS)

chaos: install
	CHAOS_SEEDS="$(SEEDS)" $(BIN)/pytest --quiet --capture=no tests/chaos

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --quiet --no-header tests/test_migrations.py

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

# Pins what is installed now. Run it after adding or upgrading a dependency.
constraints:
	$(BIN)/pip freeze --exclude-editable > constraints.txt
