PYTHON ?= python3

# CUDA 13 needs driver 580 and a GPU of compute capability 7.5 or later.
CUDA := $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null | \
	awk -F, '/^[0-9]/ { print ($$1 + 0 >= 580 && $$2 + 0 >= 7.5 ? "cuda13" : "cuda12"); exit }')
EXTRAS := dev,$(or $(CUDA),nvrtc)

.PHONY: run test lint clean

run: .venv/installed
	.venv/bin/invsolve fit --solver red-black --n 512

test: .venv/installed
	.venv/bin/python -m pytest -n 2

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

clean:
	rm -rf .venv .mypy_cache .pytest_cache .ruff_cache

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --only-binary :all: --editable '.[$(EXTRAS)]'
	touch $@
