PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

RUNS ?= runs
SWEEPS := $(patsubst conf/sweep/%.yaml,reproduce-%,$(wildcard conf/sweep/*.yaml))

.PHONY: install demo test test-slow test-wheel notebooks lock bench lint format $(SWEEPS)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable ".[dev,dashboards,export,notebooks,segmentation,slurm,transformers]"
	touch $@

demo: install
	PATH="$(abspath $(BIN)):$$PATH" scripts/demo.sh demo

$(SWEEPS): reproduce-%: install
	$(if $(DATA),,$(error Say where the data is: make $@ DATA=PATH))
	$(BIN)/surgsafe train -m sweep=$* "data.root=$(DATA)" "runs=$(RUNS)" $(ARGS)

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-slow: install
	$(BIN)/pytest --numprocesses 2 -m slow

test-wheel: install
	scripts/check_wheel.sh $(BIN)/python

notebooks: demo
	PATH="$(abspath $(BIN)):$$PATH" jupyter nbconvert --KernelManager.transport=ipc \
		--execute --to html --output-dir demo/notebooks notebooks/*.ipynb

lock: install
	$(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip > constraints.txt

bench: install
	$(BIN)/python -m bench $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
