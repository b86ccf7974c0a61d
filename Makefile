PYTHON ?= python3
VENV ?= .venv
# Each has its own servers, and spends much of its time waiting for them.
PROCESSES ?= 3
SEEDS ?= 1 2 3 4 5 6 7 8 9 10
BENCHMARKS ?= embedded gateway routes looks contracts airline lifetimes staleness reuse isolation evaluation notices features jobs sizing admin_pages
BIN := $(VENV)/bin

.PHONY: demo test chaos bench lint install constraints

demo: install
	@exec $(BIN)/l2b up --demo $(ARGS)

test: install
	$(BIN)/pytest --numprocesses $(PROCESSES) --dist worksteal $(ARGS)

chaos: install
	CHAOS_SEEDS="$(SEEDS)" $(BIN)/pytest --quiet --capture=no tests/chaos

bench: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit; done
	$(if $(filter embedded,$(BENCHMARKS)),$(BIN)/python benchmarks/embedded.py --redis-apart)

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
