PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/.installed
WITH_RAY := $(addprefix tests/,cluster faults sweeps test_benchmarks.py workflows/restore)
WITH_RAY += $(wildcard tests/workflows/test_*.py)

.PHONY: install demo test test-with-ray test-without-ray test-faults test-slow lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt .python-version
	test -x $(BIN)/python$$(cat .python-version) || $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@# For NIQE's model alone. Its dependencies would replace our OpenCV.
	$(BIN)/python -m pip install --quiet --no-deps mmeval==0.2.1
	touch $@

demo: $(INSTALLED)
	$(BIN)/python jobs/train.py

# Tests of Ray spend much of their time waiting for processes, so the others run beside them.
test: $(INSTALLED)
	OMP_WAIT_POLICY=PASSIVE $(MAKE) --jobs=2 --keep-going test-with-ray test-without-ray

test-with-ray: $(INSTALLED)
	$(BIN)/pytest -q $(WITH_RAY)

test-without-ray: $(INSTALLED)
	$(BIN)/pytest -q $(addprefix --ignore=,$(WITH_RAY))

test-faults: $(INSTALLED)
	$(BIN)/pytest -m "slow and not longest" tests/faults tests/sweeps/test_faults.py

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
