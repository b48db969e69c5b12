PYTHON ?= python$(shell cat .python-version)
# One environment with the base install only, and one with every extra.
BASE := .venv-demo
FULL := .venv

DATA ?= $(or $(OUTFIT_DATA),data)
SCRATCH ?= runs/bench

# Packages are installed without bytecode, and each of the tests' many commands would compile them.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint format bench

demo: $(BASE)/installed
	$(BASE)/bin/outfit demo $(if $(PHOTOS),--photos "$(PHOTOS)") $(if $(PORT),--port $(PORT))

test: lint
	$(FULL)/bin/pytest --numprocesses 2 --dist loadfile

lint: $(FULL)/installed
	$(FULL)/bin/ruff check .
	$(FULL)/bin/ruff format --check .
	$(FULL)/bin/mypy
	$(FULL)/bin/lint-imports

bench: $(FULL)/installed
# The CRF's peer asks for a Cython that is too old for this Python.
	$(FULL)/bin/pip install --quiet cython setuptools
	CYTHON_FORCE_REGEN=1 $(FULL)/bin/pip install --quiet --no-build-isolation pydensecrf2
	$(FULL)/bin/python -m benchmarks.speed $(DATA) $(SCRATCH)
	$(FULL)/bin/python -m benchmarks.scale build $(SCRATCH)/many $(SCRATCH)/million-garments --photos 220000
	$(FULL)/bin/python -m benchmarks.scale search $(SCRATCH)/million-garments $(DATA)/fashionista/images
	$(FULL)/bin/python -m benchmarks.scale build $(SCRATCH)/many $(SCRATCH)/million
	$(FULL)/bin/python -m benchmarks.scale search $(SCRATCH)/million $(DATA)/fashionista/images
	$(FULL)/bin/python -m benchmarks.scale sync $(SCRATCH)/million

format: $(FULL)/installed
	$(FULL)/bin/ruff format .
	$(FULL)/bin/ruff check --fix .

$(BASE)/installed: pyproject.toml
	$(PYTHON) -m venv $(BASE)
	$(BASE)/bin/pip install --quiet --no-compile --editable .
	touch $@

$(FULL)/installed: pyproject.toml
	$(PYTHON) -m venv $(FULL)
	$(FULL)/bin/pip install --quiet --no-compile --editable ".[dev]"
	touch $@
