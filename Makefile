PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# TORCH=2.7 builds and tests with that release, and TORCH=conda with conda-forge's CPU build, in an environment of its
# own. On PyPI an Intel Mac has only 2.2.
TORCH ?= $(if $(filter Darwin-x86_64,$(shell uname -s)-$(shell uname -m)),2.2)
PINS_2.2 := -c constraints-macos.txt torchtext
PINS_2.7 := torch==2.7.1 torch_geometric
VENV := .venv$(TORCH)
BIN := $(VENV)/bin
# The plugin is built once, beside TensorFlow 2.16.2. TENSORFLOW=2.7.4 or a later release tests that build there.
TENSORFLOW ?=
TENSORFLOW_BIN := .venv-tensorflow/bin
TESTED_TENSORFLOW_BIN := .venv-tensorflow$(TENSORFLOW)/bin
# Likewise the ONNX Runtime plugin, with ONNXRUNTIME=1.23.0.
ONNXRUNTIME ?=
ONNX_BIN := .venv-onnx$(ONNXRUNTIME)/bin
ONNX_HEADERS := .tools/onnxruntime/include/onnxruntime/core/session
NVRTC := .tools/cuda-10.1/lib/libnvrtc.so.10.1
KEPLER_NVRTC := .tools/nvrtc-11.8/nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2
OLD_DRIVERS := $(patsubst %,.tools/%/.ready,intel-opencl-icd mesa-opencl-icd libnvidia-tesla-470-ptxjitcompiler1)
OLD_COMPILERS := .tools/cuda-10.1/.ready .tools/nvrtc-11.8/.ready $(OLD_DRIVERS)
CONDA := $(firstword $(shell for tool in micromamba mamba conda; do command -v $$tool || true; done))
conda = $(or $(CONDA),$(error This takes programs from conda-forge: install micromamba, mamba or conda))
RELEASES ?= $(shell cat tools/releases.txt)
MAC_PYTHONS ?= 3.9 3.10 3.11 3.12
DIST ?= dist
CPP_FILES := $(shell find examples include src tests -name '*.cpp' -o -name '*.h')
# BUILD_TYPE=Quick does not optimise.
BUILD_TYPE ?= Release
BUILD := build/venv$(TORCH)$(filter-out Release,$(BUILD_TYPE))
# Up to 2.6, torch has the old ABI of libstdc++, which a system's GoogleTest has not.
OLD_ABI := $(filter $(addprefix Linux-2.,2 3 4 5 6),$(shell uname -s)-$(TORCH))
CPP_TESTS ?= $(if $(filter lint test%,$(MAKECMDGOALS)),$(if $(OLD_ABI),OFF,ON),OFF)
export SLICE ?= $(shell cat tests/slice.txt)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
# With one name for the compiler, the builds share the core through ccache.
export CXX
# Tests start Python often, and only the main environment is compiled when it is installed.
unexport PYTHONDONTWRITEBYTECODE

PYTEST := -m pytest -q -n $(JOBS) --dist worksteal --durations=15
# Naming the files saves each worker from importing all others.
marked = -m $(1) $(shell grep -rlE 'mark\.$(1)\b' tests --include='test_*.py' --exclude-dir=onnx_runtime | sort)
# On small tensors nearly all the time goes to PoCL's optimiser.
UNOPTIMIZED = REKINDLE_CACHE_DIR=$(REKINDLE_CACHE_DIR)/unoptimized POCL_WORK_GROUP_METHOD=loops \
  POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable
SMALL_TESTS = $(UNOPTIMIZED) $(BIN)/python $(PYTEST) -m 'not large' --ignore=tests/hardware
LARGE_TESTS = $(BIN)/python $(PYTEST) $(call marked,large)
TENSORFLOW_TESTS = $(TESTED_TENSORFLOW_BIN)/python $(PYTEST) -c distributions/tensorflow/pyproject.toml --rootdir . \
  --confcutdir tests/tensorflow $(or $(TESTS),tests/tensorflow) $(DTYPES)
ONNX_PYTEST := $(PYTEST) -c distributions/onnxruntime/pyproject.toml --rootdir . --confcutdir tests/onnx_runtime
ONNX_TESTS = $(ONNX_BIN)/python $(ONNX_PYTEST) $(or $(TESTS),tests/onnx_runtime)
TENSORFLOW_HEADERS = $$(echo .venv-tensorflow/lib/*/site-packages/tensorflow/include)
test test-%: export REKINDLE_CACHE_DIR ?= $(CURDIR)/build/cache

.PHONY: demo build build-tensorflow wheel wheel-macos lint format operators-doc environments
.PHONY: test test-cpp test-small test-large test-python test-release test-tensorflow test-install
.PHONY: test-matrix test-matrix-slice test-full test-gcc test-kernels test-hardware test-cards test-drivers
.PHONY: build-onnx test-onnx test-applications build-here test-gpu bench bench-tensorflow

demo: build
	$(BIN)/python examples/mnist.py

# Environments and tools

define torch_environment
tools/install_packages.sh build
$(PYTHON) -m venv $(1)
$(1)/bin/pip install -q $(2) -r requirements-dev.txt
touch $@
endef

# Beside an old torch, these would keep transformers and peft from being imported.
.venv/bin/.ready: requirements-dev.txt
	$(call torch_environment,.venv,bitsandbytes torchao torchaudio)

.venv2.%/bin/.ready: requirements-dev.txt constraints-macos.txt
	$(call torch_environment,.venv2.$*,--no-compile $(or $(PINS_2.$*),torch==2.$*.*))

# Keras 3.16 cannot save weights with the NumPy that TensorFlow 2.16 takes.
$(TENSORFLOW_BIN)/.ready:
	tools/install_packages.sh build
	$(PYTHON) -m venv .venv-tensorflow
	$(@D)/pip install -q --no-compile tensorflow-cpu==2.16.2 keras==3.10.0 'scikit-build-core>=0.11' mlxtend pytest pytest-xdist
	touch $@

# It sees the main environment's packages, so that torch is not installed twice.
.venv-applications/bin/.ready: tests/applications/requirements.txt | $(BIN)/.ready
	$(PYTHON) -m venv --clear .venv-applications
	echo $(abspath $(BIN)/..)/lib/*/site-packages >$$(echo .venv-applications/lib/*/site-packages)/main.pth
	$(@D)/pip install -q --no-compile -r $<
	touch $@

# Conda's cache does not suit two installs at once.
ALONE := $(if $(shell command -v flock),flock Makefile)
from_conda = rm -rf $(1) && $(ALONE) $(conda) create -y -q -p $(CURDIR)/$(1) --override-channels -c conda-forge $(2)

# PyPI's torchvision would bring PyPI's torch.
.venvconda/bin/.ready: requirements-dev.txt
	tools/install_packages.sh build
	$(call from_conda,.venvconda,python=3.11 pip pytorch-cpu cli11 nlohmann_json opencl-headers)
	grep -v '^torch' requirements-dev.txt | $(@D)/pip install -q --no-compile bitsandbytes -r /dev/stdin
	touch $@

# 2.7 has wheels up to Python 3.9, and takes releases of NumPy that it cannot use.
.venv-tensorflow2.7.4/bin/.ready:
	$(call from_conda,.venv-tensorflow2.7.4,python=3.9 pip)
	$(@D)/pip install -q --no-compile tensorflow-cpu==2.7.4 'numpy<1.24' mlxtend pytest pytest-xdist
	touch $@

.venv-tensorflow2.%/bin/.ready:
	$(PYTHON) -m venv .venv-tensorflow2.$*
	$(@D)/pip install -q --no-compile tensorflow-cpu==2.$* mlxtend pytest pytest-xdist
	touch $@

define onnx_environment
tools/install_packages.sh build
$(PYTHON) -m venv $(@D:/bin=)
$(@D)/pip install -q --no-compile $(1) -r tests/onnx_runtime/requirements.txt
touch $@
endef

.venv-onnx/bin/.ready: tests/onnx_runtime/requirements.txt
	$(call onnx_environment)

.venv-onnx1.%/bin/.ready: tests/onnx_runtime/requirements.txt
	$(call onnx_environment,onnxruntime==1.$*)

# The makers' exporters need an earlier torch and transformers than the main environment has.
.venv-exporters/bin/.ready: tests/onnx_runtime/exporters/requirements.txt
	$(PYTHON) -m venv --clear .venv-exporters
	$(@D)/pip install -q --no-compile -r $<
	touch $@

# MXNet 1.9.1 needs old releases of NumPy and onnx, which have no wheels for a recent Python.
.venv-mxnet/bin/.ready:
	$(call from_conda,.venv-mxnet,python=3.8 pip)
	$(@D)/pip install -q --no-compile mxnet==1.9.1 'numpy<1.20' onnx==1.8.1 'protobuf<3.21'
	touch $@

CONDA_onnxruntime := --no-deps 'onnxruntime-cpp=1.24.2=*cpu'
CONDA_actionlint := actionlint
CONDA_cuda-10.1 := cudatoolkit=10.1.243
CONDA_gcc := gxx=16
CONDA_llama.cpp := 'llama.cpp=*=cpu*'
.tools/actionlint/.ready .tools/cuda-10.1/.ready .tools/gcc/.ready .tools/llama.cpp/.ready .tools/onnxruntime/.ready:
	$(call from_conda,$(@D),$(CONDA_$(notdir $(@D))))
	touch $@

.tools/nvrtc-11.8/.ready: | $(BIN)/.ready
	$(BIN)/pip install -q --no-deps --upgrade --target $(@D) nvidia-cuda-nvrtc-cu11==11.8.89
	touch $@

$(OLD_DRIVERS):
	tools/unpack_package.sh $(notdir $(@D)) $(@D)
	touch $@

.tools/macos/python%/.ready: tools/macos/sdk.sh | $(BIN)/.ready
	$(ALONE) tools/macos/sdk.sh $(conda) $(BIN)/python $*
	touch $@

# All that CI needs for this slice, side by side.
environments:
	$(PYTHON) tools/run_parts.py slice $(SLICE) --install

# Builds

build: $(BIN)/.ready
	$(if $(filter ON,$(CPP_TESTS)),tools/install_packages.sh test)
	@echo "Building Rekindle. The first time takes some minutes."
	$(BIN)/python -m pip install -q --no-build-isolation --no-deps --force-reinstall --config-settings build-dir=$(BUILD) \
	  --config-settings cmake.build-type=$(BUILD_TYPE) \
	  $(foreach part,TESTS LIBRARY FUZZER,--config-settings cmake.define.REKINDLE_$(part)=$(CPP_TESTS)) .

build-tensorflow: $(TENSORFLOW_BIN)/.ready $(TESTED_TENSORFLOW_BIN)/.ready
	rm -rf build/tensorflow-wheel
	$(TENSORFLOW_BIN)/python -m pip wheel -q --no-build-isolation --wheel-dir build/tensorflow-wheel \
	  --config-settings build-dir=$(CURDIR)/build/tensorflow distributions/tensorflow
	$(TESTED_TENSORFLOW_BIN)/python -m pip install -q --force-reinstall build/tensorflow-wheel/*.whl

build-onnx: .venv-onnx/bin/.ready $(ONNX_BIN)/.ready .tools/onnxruntime/.ready
	rm -rf build/onnx-wheel
	.venv-onnx/bin/python -m pip wheel -q --no-build-isolation --no-deps --wheel-dir build/onnx-wheel \
	  --config-settings build-dir=$(CURDIR)/build/onnx distributions/onnxruntime
	$(ONNX_BIN)/python -m pip install -q --no-deps --force-reinstall build/onnx-wheel/*.whl

wheel:
	tools/install_packages.sh build
	REKINDLE_RELEASES='$(RELEASES)' tools/linux_wheel.sh $(PYTHON) $(DIST) $(BUILD_TYPE)

wheel-macos: $(BIN)/.ready $(TENSORFLOW_BIN)/.ready .tools/onnxruntime/.ready
	tools/install_packages.sh macos
	for version in $(MAC_PYTHONS); do tools/macos/wheel.sh $(conda) $(BIN)/python $$version $(DIST) || exit; done
	tools/macos/wheel.sh $(conda) $(BIN)/python $(firstword $(MAC_PYTHONS)) $(DIST) tensorflow $(TENSORFLOW_BIN)/python
	tools/macos/wheel.sh $(conda) $(BIN)/python $(firstword $(MAC_PYTHONS)) $(DIST) onnxruntime $(BIN)/python

# Tests

test: test-cpp
	rm -rf build/kernels build/kernels.whole build/opinfo
	REKINDLE_DUMP_DIR=$(CURDIR)/build/kernels $(SMALL_TESTS) --slice --opinfo-results=build/opinfo
	REKINDLE_DUMP_DIR=$(CURDIR)/build/kernels $(LARGE_TESTS) --slice --opinfo-results=build/opinfo
	touch build/kernels.whole

build/kernels.whole: $(shell find src -type f)
	$(MAKE) test

test-cpp: build
	$(if $(filter OFF,$(CPP_TESTS)),$(error This build has no C++ tests: use test-small or test-large))
	$(BUILD)/tests/cpp/rekindle_tests --gtest_brief=1
	$(BUILD)/tests/cpp/library_tests --gtest_brief=1

test-small: build
	$(SMALL_TESTS) $(TESTS)

test-large: build
	$(LARGE_TESTS) $(TESTS)

test-python: build
	$(BIN)/python $(PYTEST) $(TESTS)

test-release: build
	$(UNOPTIMIZED) $(BIN)/python $(PYTEST) tests/torch
	$(UNOPTIMIZED) $(BIN)/python $(PYTEST) $(call marked,every_release) --one-in 12

# Pytest's status is 5 where TESTS leaves it nothing to run.
test-tensorflow: build-tensorflow
	$(UNOPTIMIZED) $(TENSORFLOW_TESTS) -m small; small=$$?; $(TENSORFLOW_TESTS) -m 'not small'; \
	  case $$small$$? in 00|05|50) ;; *) exit 1 ;; esac

# Kernels for small tensors are quicker without PoCL's optimiser. EXPORTED=1 adds the makers' exporters.
test-onnx: export PATH := $(CURDIR)/build/onnx:$(PATH)
test-onnx: build-onnx $(if $(ONNXRUNTIME),,.venv-mxnet/bin/.ready) $(if $(EXPORTED),.venv-exporters/bin/.ready)
	$(if $(EXPORTED),tools/install_packages.sh applications)
	$(UNOPTIMIZED) $(ONNX_TESTS) -m 'not large'
	$(if $(ONNXRUNTIME),,$(ONNX_TESTS) -m 'large $(if $(EXPORTED),,and not exported)' || test $$? = 5)

test-applications: build .venv-applications/bin/.ready .tools/llama.cpp/.ready
	tools/install_packages.sh applications
	.venv-applications/bin/python $(PYTEST) tests/applications/test_applications.py $(TESTS)

KERNELS ?= build/kernels
test-kernels: .tools/cuda-10.1/.ready
	tools/install_packages.sh test
	$(PYTHON) tests/portability/check_kernels.py $(KERNELS) --nvrtc $(NVRTC) $(PORTABILITY)

test-hardware: test-cards test-drivers

HARDWARE ?= --opinfo 12
test-cards: build $(OLD_COMPILERS)
	tools/install_packages.sh hardware
	PYTHONPATH=tests LD_LIBRARY_PATH=$(CURDIR)/$(dir $(NVRTC)):$(CURDIR)/$(dir $(KEPLER_NVRTC)) \
	  $(BIN)/python -m hardware.check $(HARDWARE)

test-drivers: build $(OLD_COMPILERS)
	$(BUILD)/tests/cpp/rekindle_tests --gtest_brief=1 --gtest_filter='OldNvrtc.*'
	$(BIN)/python $(PYTEST) tests/hardware $(TESTS)

test-gcc: build $(TENSORFLOW_BIN)/.ready .tools/onnxruntime/.ready .tools/gcc/.ready
	$(BIN)/python tools/check_compilers.py .tools/gcc/bin/g++ $(BUILD) $(TENSORFLOW_HEADERS) $(ONNX_HEADERS) \
	  --jobs $(JOBS)

# PARTS="mac 'operators-*'" picks some, and PARTS=--list says which have passed.
test-matrix test-full:
	$(PYTHON) tools/run_parts.py $(@:test-%=%) $(SLICE) $(PARTS)

test-matrix-slice:
	$(PYTHON) tools/run_parts.py slice $(SLICE) $(PARTS)

# From the results of the last `make test` or `make test-full`. SETUP says where that ran.
SETUP ?= PoCL with the newest torch
operators-doc:
	$(BIN)/python tests/operators/write_doc.py build/opinfo docs/operators.md "$(SETUP)"

# The wheel serves the newest release and one with the other ABI. With our build folder's name, a clone can use ccache.
EARLIER ?= 2.6.0
test-install: .venvconda/bin/.ready
	rm -rf build/install
	$(MAKE) wheel DIST=build/install RELEASES='$(EARLIER) $(lastword $(RELEASES))'
	SKBUILD_CMAKE_BUILD_TYPE=$(BUILD_TYPE) SKBUILD_BUILD_DIR=$(BUILD) \
	  tests/package/check_install.sh $(PYTHON) build/install/*.whl $(EARLIER) .venvconda

lint: build $(TENSORFLOW_BIN)/.ready .tools/onnxruntime/.ready .tools/actionlint/.ready
	tools/install_packages.sh lint
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	.tools/actionlint/bin/actionlint
	$(BIN)/python tools/check_layers.py src
	clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/mypy & tools/tidy.sh $(BUILD) $(TENSORFLOW_HEADERS) $(ONNX_HEADERS); tidy=$$?; wait $$! && exit $$tidy

format: $(BIN)/.ready
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	clang-format -i $(CPP_FILES)

# The targets below use $(PYTHON) as it is, and need no network.
build-here:
	cmake -S . -B build/here -G Ninja -DREKINDLE_TESTS=ON -DREKINDLE_ONNX=$(if $(wildcard $(ONNX_HEADERS)),ON,OFF) \
	  -DPython_EXECUTABLE="$$($(PYTHON) -c 'import sys; print(sys.executable)')"
	cmake --build build/here
	rm -rf build/here/site
	cmake --install build/here --prefix build/here/site >/dev/null

test-gpu bench bench-tensorflow: export PYTHONPATH := $(CURDIR)/build/here/site$(if $(PYTHONPATH),:$(PYTHONPATH))
test-gpu: build-here
	drivers=$$($(PYTHON) tools/gpu_drivers.py) && failed=0 && for driver in $$drivers; do \
	  echo "Testing the $$driver driver"; export REKINDLE_DRIVER=$$driver; \
	  build/here/tests/cpp/rekindle_tests --gtest_brief=1 && build/here/tests/cpp/library_tests --gtest_brief=1 && \
	  $(PYTHON) $(PYTEST) --models seeded $(TESTS) || failed=1; \
	  $(if $(TESTS),,$(if $(wildcard $(ONNX_HEADERS)),PATH="$(CURDIR)/build/here:$$PATH" $(PYTHON) $(ONNX_PYTEST) \
	    tests/onnx_runtime -m 'not large' || failed=1;)) \
	done && exit $$failed

bench: build-here $(if $(BENCH),,$(if $(wildcard $(TENSORFLOW_BIN)/.ready),bench-tensorflow))
	drivers=$$($(PYTHON) tools/gpu_drivers.py) && $(PYTHON) benchmarks/compare.py $$drivers \
	  $(if $(wildcard $(NVRTC)),--old-nvrtc $(CURDIR)/$(NVRTC)) $(BENCH)

# Without a GPU this times PoCL. It needs `make build-tensorflow` first.
bench-tensorflow: build-here
	$(PYTHON) benchmarks/frameworks.py $(TENSORFLOW_BIN)/python $$($(PYTHON) tools/gpu_drivers.py || echo opencl) $(BENCH_TENSORFLOW)
