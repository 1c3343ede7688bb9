# `make demo` and `make test` set up all that they need inside this folder.
PYTHON ?= python3
BIN := .venv/bin
STUBS := .stubs/rp2 .stubs/esp32

.PHONY: demo test lint types micropython

demo: .venv/product
	$(BIN)/noma run

test: .venv/dev micropython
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

# On x86-64 Debian this fetches a 32-bit MicroPython. Elsewhere the tests look for one in
# MICROPYTHON and on the PATH.
micropython:
	@if [ -z "$$MICROPYTHON" ] && [ "$$(uname -m)" = x86_64 ] \
	  && [ -f /usr/share/keyrings/debian-archive-keyring.gpg ]; then \
	  scripts/get-micropython32 .micropython; fi

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/product

.stubs/%: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --target $@ 'micropython-$*-stubs==1.29.*'
