# Each target sets up whatever it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint setup system-packages starter

demo: .venv/.base
	$(BIN)/panthoot demo

test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: .venv/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

setup: system-packages .venv/.everything

system-packages:
	scripts/apt-install mosquitto libportaudio2 libasound2-plugins pulseaudio pulseaudio-utils chromium

starter: .venv/.everything
	$(BIN)/python recipes/starter.py

$(BIN)/pip:
	$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/apt-install python3-venv
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.everything: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.base
