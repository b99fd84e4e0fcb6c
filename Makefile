PYTHON ?= python3
VENV ?= .venv
# Further requirements for a new environment, such as jax==0.10.*
PINS ?=

# CUDA 13 needs driver 580 and a GPU of compute capability 7.5 or later.
CUDA := $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null | \
	awk -F, '/^[0-9]/ { print ($$1 + 0 >= 580 && $$2 + 0 >= 7.5 ? "cuda13" : "cuda12"); exit }')
EXTRAS := dev,$(or $(CUDA),nvrtc)

.PHONY: run test test-all sanitize lint wheel clean

run: $(VENV)/installed
	$(VENV)/bin/invsolve fit --solver red-black --n 512

test: $(VENV)/installed
	$(VENV)/bin/invsolve --version
	$(VENV)/bin/python -m pytest -n 2 -m 'not slow'

test-all: test
	$(VENV)/bin/python -m pytest -n 2 -m slow

# Needs an NVIDIA GPU and the CUDA toolkit. cuda-bindings probes the driver with calls that fail, so those are not reported.
sanitize: $(VENV)/installed
	for tool in memcheck racecheck; do \
		compute-sanitizer --tool $$tool --report-api-errors no --error-exitcode 1 \
			$(VENV)/bin/python -m tests.kernels.sanitize || exit; \
	done

lint: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

wheel: $(VENV)/installed
	rm -rf dist
	$(VENV)/bin/python -m build

clean:
	rm -rf .venv dist .mypy_cache .pytest_cache .ruff_cache

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --only-binary :all: --editable '.[$(EXTRAS)]' $(PINS:%='%')
	touch $@
