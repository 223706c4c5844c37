PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test quick lint docs

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Gadfly needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

demo: install
	$(BIN)/gadfly -C demo demo --assistant

# Processes of one thread each: most tests cannot use a second thread, and many wait on a socket.
# Under PYTHONDONTWRITEBYTECODE, each process that a test starts would otherwise compile the source again.
test: install
	$(BIN)/python -m compileall -q src benchmarks tests
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile

quick: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile -m "not model and not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the pages that are generated from the code.
docs: install
	$(BIN)/python -m tests.reference
