# Each target first installs what it needs into .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CPP := hls4ml_q/emulation/_runner.cpp $(wildcard nnet_utils/*.h nnet_utils/*/*.h test/support/stand_ins/scheduler/*.h)

.PHONY: demo test frameworks lint docs

demo: $(VENV)/installed-demo
	$(BIN)/python example-models/demo.py

test: $(VENV)/installed-test
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m pytest -q -n auto --durations=15

# Large, so `make test` skips the tests of Keras and PyTorch models until this has run.
frameworks: $(VENV)/installed-frameworks

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(CPP)

docs: $(VENV)/installed-docs
	$(BIN)/mkdocs build --strict

EXTRAS_docs := docs
EXTRAS_demo := boards
EXTRAS_test := test,plot,dask,boards
EXTRAS_frameworks := frameworks
EXTRAS_lint := lint,$(EXTRAS_test)

$(VENV)/installed-%: setup.cfg setup.py hls4ml_q/emulation/_runner.cpp | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$(EXTRAS_$*)]'
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
