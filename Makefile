# `make demo` and `make test` set up all that they need inside this folder.
PYTHON ?= python3
BIN := .venv/bin
STUBS := .stubs/rp2 .stubs/esp32

OLDEST_PYTHON := $(shell sed -n 's/^requires-python = ">=\(.*\)"/\1/p' pyproject.toml)
PYTHON_FITS = $(shell $(PYTHON) 2>/dev/null -c \
  'import sys; print("yes" * (sys.version_info >= tuple(map(int, "$(OLDEST_PYTHON)".split(".")))))')

# On x86-64 Debian this fetches a 32-bit MicroPython. Elsewhere the tests look for one in
# MICROPYTHON and on the PATH.
GET_MICROPYTHON = if [ -z "$$MICROPYTHON" ] && [ "$$(uname -m)" = x86_64 ] \
  && [ -f /usr/share/keyrings/debian-archive-keyring.gpg ]; then \
  scripts/get-micropython32 .micropython; fi

.PHONY: demo test lint types micropython

demo: .venv/product
	$(BIN)/noma run

test: .venv/dev
	@$(GET_MICROPYTHON) || echo "The tests go on without a 32-bit MicroPython."
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

types: .venv/dev $(STUBS)
	$(BIN)/mypy
	for stubs in $(STUBS); do \
	  MYPYPATH=firmware:$$stubs $(BIN)/mypy --config-file firmware/mypy.ini \
	    --custom-typeshed-dir $$stubs --cache-dir .mypy_cache/$$stubs -p noma_firmware || exit 1; \
	done

micropython:
	@$(GET_MICROPYTHON)

$(BIN)/python:
	$(if $(PYTHON_FITS),,$(error $(PYTHON) is not Python $(OLDEST_PYTHON) or newer. \
	  Name one that is, as in `make $(MAKECMDGOALS) PYTHON=python$(OLDEST_PYTHON)`))
	$(PYTHON) -m venv .venv || { rm -f $(BIN)/python*; exit 1; }

.venv/product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/product

.stubs/%: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --target $@ 'micropython-$*-stubs==1.29.*'
