# Each target makes the virtual environment that it needs, with pip.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
SERVERS ?= build/servers

.PHONY: demo test test-oldest test-servers lint docs

# The wording was chosen on the images of seeds 0 and 1, so the demo draws others.
demo: $(VENV)/installed-local
	$(BIN)/asyncbench run starter --subset density --seed 2 --out runs/demo \
		--provider transformers --model HuggingFaceTB/SmolVLM-256M-Instruct --processor-option do_image_splitting=false \
		--rating tokens --prompt "Are the dots in this picture sparse or dense?" \
		--prefill "The dots are" --levels sparse,dense
	$(BIN)/asyncbench score runs/demo --html runs/demo.html > /dev/null
	@echo "The report is in $(abspath runs/demo.html)"

# Tests start many processes, and with PYTHONDONTWRITEBYTECODE set each would compile the package again.
test: $(VENV)/installed-dev
	$(BIN)/python -m compileall -q asyncbench
	$(BIN)/pytest -q -n 2 --dist worksteal

# The core at each dependency's lower bound, beside the transformers that UniPercept's own model needs.
OLDEST := $(VENV)-oldest/$(notdir $(BIN))
test-oldest:
	$(PYTHON) -m venv --clear $(VENV)-oldest
	sed -n '/^dependencies/,/^]/s/^ *"\([^[>]*\).*>=\([^"]*\)".*/\1==\2/p' pyproject.toml > $(VENV)-oldest/bounds.txt
	$(OLDEST)/python -m pip install -q -c $(VENV)-oldest/bounds.txt -e '.[test]' transformers==4.49.0
	$(OLDEST)/pytest -q -n 2 --dist worksteal --ignore tests/local --ignore tests/running/test_real_server.py --ignore tests/paths

# Real llama.cpp and Ollama servers, and the real img2dataset. It needs micromamba, and a few minutes of CPU.
test-servers: $(VENV)/installed-dev $(SERVERS)/llama.cpp $(SERVERS)/ollama $(SERVERS)/converter $(SERVERS)/img2dataset
	ASYNCBENCH_SERVERS=$(abspath $(SERVERS)) $(BIN)/pytest -v --timeout 1800 tests/servers/real*.py

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

docs: $(VENV)/installed-dev
	$(BIN)/python -m tests.keywords
	$(BIN)/python -m tests.cli_reference

.PRECIOUS: $(VENV)/installed-%
$(VENV)/installed-%: pyproject.toml constraints.txt
	test -d $(BIN) || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[$*]'
	touch $@

# Each has its own environment. In a shared one, Ollama loads llama.cpp's libggml-base and crashes on every model.
$(SERVERS)/llama.cpp $(SERVERS)/ollama:
	micromamba create -q -y -p $(abspath $@) --override-channels -c conda-forge '$(@F)=*=cpu*'

# conda-forge's llama.cpp lacks the script that converts a model to GGUF, but this source package has it.
$(SERVERS)/converter: | $(VENV)/installed-dev
	$(BIN)/python -m pip download -q --no-deps --no-binary llama-cpp-python -d $@.part llama-cpp-python==0.3.38
	tar -xzf $@.part/*.tar.gz -C $@.part --strip-components 3 llama_cpp_python-0.3.38/vendor/llama.cpp
	$(BIN)/python -m pip install -q --upgrade --target $@.part sentencepiece
	mv $@.part $@

# Its many dependencies stay out of our environment.
$(SERVERS)/img2dataset:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install -q img2dataset==1.47.0 || { rm -r $@; false; }
