PYTHON ?= python3
VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
COLAB := $(VENV)/colab
RELEASE ?= 6d2a78e

# Notebooks run in their own folder, so a relative data path has to be made absolute.
ifdef PEFTLAB_DATA
override PEFTLAB_DATA := $(abspath $(PEFTLAB_DATA))
export PEFTLAB_DATA
endif

.PHONY: setup run lab test regress baseline lint installed released browser book-browser colab book notebooks figures benchmark lock

setup: $(READY)

$(READY): pyproject.toml requirements/lock.txt requirements/adapters.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -r requirements/lock.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/pip install --quiet --no-deps --upgrade --target $(VENV)/adapters -r requirements/adapters.txt
	touch $@

run: setup
	$(BIN)/peftlab run --out out

lab: setup
	$(BIN)/jupyter lab notebooks $$(test "$$(id -u)" != 0 || echo --allow-root)

# With an empty cache, so that the notebooks do not reuse runs of older code. .ci/run passes its own.
test: setup
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile --no-loadscope-reorder
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && \
	PEFTLAB_SCALE=smoke PEFTLAB_CACHE=$${PEFTLAB_TEST_CACHE:-$$cache} PEFTLAB_PROGRESS=0 OMP_NUM_THREADS=1 \
	$(BIN)/pytest --quiet --nbval-lax --nbval-current-env --numprocesses 2 --dist loadfile --durations 0 --durations-min 20 notebooks

regress: setup
	$(BIN)/python tests/regression/regress.py

baseline: setup
	$(BIN)/python tests/regression/regress.py --update

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

installed: setup
	$(BIN)/python tests/installed.py

# Users keep copies of the notebooks, so those of an earlier commit have to run with today's library.
released: setup
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	git archive $(RELEASE) notebooks | tar -x -C "$$scratch" && \
	PEFTLAB_CACHE="$$scratch/cache" $(BIN)/peftlab run "$$scratch"/notebooks/*.ipynb --scale smoke --out "$$scratch/out"

browser: setup
	$(BIN)/python tests/browser/drive.py $(NOTEBOOKS)

book-browser: setup
	$(BIN)/python tests/browser/read_book.py

# Colab's versions go in front of the environment's own, whose Hub client has a plugin that the older one lacks.
colab: $(COLAB)
	PYTHONPATH=$(COLAB) PYTEST_ADDOPTS="-p no:huggingface_hub" $(MAKE) test

$(COLAB): requirements/colab.txt $(READY)
	rm -rf $@
	$(BIN)/pip install --quiet --no-warn-conflicts --target $@ -r requirements/colab.txt

book: setup
	$(BIN)/peftlab book

notebooks: setup
	$(BIN)/python scripts/refresh_notebooks.py

figures: setup
	$(BIN)/peftlab figures --out figures

benchmark: setup
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/decoder.py
	$(BIN)/python benchmarks/study.py
	$(BIN)/python benchmarks/at_once.py

# "+cpu" is dropped, so that a machine with a GPU gets the CUDA build.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements/lock.txt
