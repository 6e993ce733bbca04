PYTHON ?= python3
DATA ?= ../shared/data
BSDS ?= $(DATA)/BSDS500
CIFAR ?= $(DATA)/cifar10
VENV ?= .venv
BIN := $(VENV)/bin
BUILD_INPUTS := pyproject.toml CMakeLists.txt $(wildcard csrc/* pbfast/*/*.pyx)

.PHONY: demo test bench cuda cuda-present cuda-tests cuda-detector cuda-training cuda-study sanitize weights

demo: $(VENV)/.installed
	@$(BIN)/pbfast detect -o out/demo "$$($(BIN)/python -c \
	  'from matplotlib.cbook import get_sample_data as path; print(path("grace_hopper.jpg", False))')"

test: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# An OpenBLAS core type that is forced from outside would slow the NumPy contenders.
# PEERS lists ONNX files of other detectors. ARGS goes to pytest, as in ARGS=--benchmark-compare.
bench: $(VENV)/.installed-dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE PBFAST_PEERS="$(PEERS)" \
	  $(BIN)/pytest bench -q --benchmark-autosave --benchmark-columns=median,iqr,rounds $(ARGS)

# For a machine with a CUDA GPU. Each part is stopped before ten minutes, and a failed one does not stop the next.
PART := timeout --verbose 570
cuda: cuda-present
	$(MAKE) --keep-going --jobs=1 cuda-tests cuda-detector cuda-training cuda-study

cuda-present: $(VENV)/.installed-dev
	@$(BIN)/python -c 'from pbfast import devices; devices.checked("cuda")'

cuda-tests: cuda-present
	$(PART) $(BIN)/pytest -q -m cuda

cuda-detector: cuda-present
	$(PART) $(BIN)/pytest -q bench/test_cuda.py

cuda-training: cuda-present
	$(PART) $(BIN)/pytest -q bench/test_training.py

# The study takes several turns. Status 124 is the time limit.
cuda-study: cuda-present
	$(PART) $(BIN)/python bench/study.py $(CIFAR) -o build/study --recipes fast paper \
	  || { test $$? = 124 && echo "The study is unfinished: make cuda-study goes on with it."; }

# The kernels' tests, on a build with the address and undefined-behaviour sanitizers (GCC, Linux).
# CPython leaks by design, and the C++ runtime must be loaded for exceptions to be intercepted.
sanitize: build/sanitize/bin/python
	CC=gcc CXX=g++ build/sanitize/bin/pip install -q . pytest hypothesis scikit-image scikit-learn higra \
	  -C cmake.define.PBFAST_SANITIZE=ON -C install.strip=false
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
	  ASAN_OPTIONS=detect_leaks=0 build/sanitize/bin/pytest --capture=sys \
	  -k "not (numpy or numba or torch or cuda or exact_responses or default_bank or for_arm)" \
	  tests/backends/test_agreement.py tests/backends/test_bindings.py tests/backends/test_networks.py \
	  $(patsubst %,tests/classic/test_%.py,clustering convolution gradients) tests/scoring/test_matching.py \
	  tests/segmentation/test_merging.py tests/segmentation/test_outlines.py

# Hours on a CPU. Run it again to go on after an interruption.
weights: $(VENV)/.installed-dev
	$(BIN)/python recipe/weights.py $(BSDS) $(PHOTOS) -o build/weights
	$(BIN)/python recipe/refiner.py $(SHARP_PHOTOS) $(BSDS)/images/train \
	  --weights build/weights/bsds500.npz build/weights/accurate.npz
	cp build/weights/accurate.npz build/weights/bsds500.npz pbfast/learned/

$(BIN)/python build/sanitize/bin/python:
	$(PYTHON) -m venv $(@:/bin/python=)
	$@ -m pip install -q --upgrade pip

$(VENV)/.installed: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/.installed-dev: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@ $(VENV)/.installed
