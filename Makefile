PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-faults test-slow lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt .python-version
	test -x $(BIN)/python$$(cat .python-version) || $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@# For NIQE's model alone. Its dependencies would replace our OpenCV.
	$(BIN)/python -m pip install --quiet --no-deps mmeval==0.2.1
	touch $@

demo: $(INSTALLED)
	$(BIN)/python jobs/train.py

test: $(INSTALLED)
	$(BIN)/pytest

test-faults: $(INSTALLED)
	$(BIN)/pytest -m slow tests/faults tests/sweeps/test_faults.py

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
