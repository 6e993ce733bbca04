PYTHON ?= python3
DATA ?= ../shared/data
BSDS ?= $(DATA)/BSDS500
PHOTOS ?= $(DATA)/coco $(DATA)/pets/test/images $(DATA)/pets/train/images
VENV ?= .venv
BIN := $(VENV)/bin
BUILD_INPUTS := pyproject.toml CMakeLists.txt $(wildcard csrc/* pbfast/*/*.pyx)

.PHONY: demo test bench cuda sanitize weights

demo: $(VENV)/.installed
	@$(BIN)/pbfast detect -o out/demo "$$($(BIN)/python -c \
	  'from matplotlib.cbook import get_sample_data as path; print(path("grace_hopper.jpg", False))')"

test: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

# An OpenBLAS core type that is forced from outside would slow the NumPy contenders.
bench: $(VENV)/.installed-dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/pytest bench -q

# For a machine with a CUDA GPU: the tests that need one, and its benchmarks.
cuda: $(VENV)/.installed-dev
	$(BIN)/python -c 'from pbfast import devices; devices.checked("cuda")'
	$(BIN)/pytest -m cuda
	$(BIN)/pytest bench -q -m cuda

# The kernels' tests, on a build with the address and undefined-behaviour sanitizers (GCC, Linux).
# CPython leaks by design, and the C++ runtime must be loaded for exceptions to be intercepted.
sanitize: build/sanitize/bin/python
	CC=gcc CXX=g++ build/sanitize/bin/pip install -q . pytest hypothesis scikit-image scikit-learn \
	  -C cmake.define.PBFAST_SANITIZE=ON -C install.strip=false
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
	  ASAN_OPTIONS=detect_leaks=0 build/sanitize/bin/pytest --capture=sys \
	  -k "not (numpy or numba or torch or cuda or exact_responses or default_bank or for_arm)" \
	  tests/backends/test_agreement.py tests/backends/test_bindings.py tests/backends/test_networks.py \
	  $(patsubst %,tests/boundaries/test_%.py,clustering convolution gradients) tests/scoring/test_matching.py

WEIGHTS := pbfast/boundaries/bsds500.npz
FIT := $(BIN)/pbfast fit --overwrite -o $(WEIGHTS) \
  $(foreach split,train val,$(BSDS)/images/$(split) $(BSDS)/groundTruth/$(split))
MORE := $(FIT) build/labelled/images build/labelled/truth --start $(WEIGHTS)

weights: $(VENV)/.installed-dev
	$(FIT) --steps 24000
	$(BIN)/pip install -q transformers
	$(BIN)/python bench/teacher.py $(BSDS) $(PHOTOS) -o build/labelled
	$(MORE) --steps 19000 --rate 0.002 --seed 2
	$(MORE) --steps 1100 --rate 0.0005 --drawings 0.3 --seed 3

$(BIN)/python build/sanitize/bin/python:
	$(PYTHON) -m venv $(@:/bin/python=)
	$@ -m pip install -q --upgrade pip

$(VENV)/.installed: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/.installed-dev: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@ $(VENV)/.installed
