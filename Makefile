# Each target makes the virtual environment that it needs, with pip.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint docs

demo: $(VENV)/installed-local
	$(BIN)/asyncbench run --provider transformers --model HuggingFaceTB/SmolVLM-256M-Instruct \
		--processor-option do_image_splitting=false --max-tokens 16

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

docs: $(VENV)/installed-dev
	$(BIN)/python -m tests.keywords
	$(BIN)/python -m tests.cli_reference
	$(BIN)/python -m tests.promises.surface

.PRECIOUS: $(VENV)/installed-%
$(VENV)/installed-%: pyproject.toml constraints.txt
	test -d $(BIN) || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[$*]'
	touch $@
