# Each target first installs its dependencies: Debian packages from scripts/packages, and Python packages from
# scripts/requirements into .venv. Everything is built once, in $(BUILD).

BUILD := build/release
DIR ?= ../shared/models
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
ARGS ?=
PREFIX ?= /usr/local

PYTHON := PYTHONPATH=$(abspath $(BUILD))/python .venv/bin/python
# Seconds. huggingface_hub's HTTP client raises OverflowError on an inherited timeout above 2^31 milliseconds.
export HF_HUB_ETAG_TIMEOUT := 600
CXX_FILES = $(shell git ls-files '*.cpp' '*.c' '*.h')

.PHONY: demo command shared install deb wheel test-install test-bare \
        build test test-cpp test-python test-simulated-gpu test-threads test-ecosystem test-models test-textbook test-hub \
        arm64 configure-arm64-tests test-arm64 test-arm64-kernels \
        sanitized test-sanitized test-sanitized-models fuzz test-damage test-soak test-large test-allocations \
        bench bench-scaling bench-planner lint lint-format lint-python lint-cpp format clean
.NOTPARALLEL:

demo: command
	$(BUILD)/bin/intarsia run examples/digits/digits.onnx -i examples/digits/seven.png \
	  --labels examples/digits/labels.txt --top 3

command: packages-build
	cmake --preset release --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	cmake --build $(BUILD) -j $(JOBS) --target intarsia_cli intarsia_opencl

# The shared and static libraries are linked from the same objects.
shared:
	$(MAKE) command CMAKE_FLAGS="-DBUILD_SHARED_LIBS=ON $(CMAKE_FLAGS)"

install: shared
	cmake --install $(BUILD) --strip --prefix "$(PREFIX)"

deb: packages-deb
	$(MAKE) shared CMAKE_FLAGS="-DINTARSIA_SELF_CONTAINED=ON $(CMAKE_FLAGS)"
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/deb
	install -D -m 644 -t dist $(BUILD)/deb/*.deb

# Builds the sdist, and then the wheel from the sdist.
wheel: packages-build .venv/wheel.installed
	.venv/bin/python -m build

build: packages-build .venv/test.installed
	cmake --preset release --log-level=WARNING -DINTARSIA_BUILD_TESTS=ON -DINTARSIA_BUILD_BENCHMARKS=ON \
	  -DINTARSIA_BUILD_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/.venv/bin/python" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
	  $(CMAKE_FLAGS) >/dev/null
	cmake --build $(BUILD) -j $(JOBS)

test: test-cpp test-python test-simulated-gpu

test-cpp: build
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	scripts/check_spills.py $(BUILD)/src/libintarsia_kernels.a

test-python: build
	$(PYTHON) -m pytest -q tests/python $(ARGS)

# The OpenCL tests again, with the kernel variants and transfers of a discrete GPU. Compiling dominates their time.
test-simulated-gpu: build
	LD_PRELOAD=$(abspath $(BUILD))/tests/libsimulated_gpu.so INTARSIA_RANDOM_GRAPHS=40 \
	  $(PYTHON) -m pytest -q tests/python/opencl $(ARGS)

test-install: build packages-deb packages-test-install
	$(PYTHON) -m pytest -q tests/install $(ARGS)

test-bare: packages-bare
	scripts/check-bare

# ThreadSanitizer needs every layer recompiled, so it has a separate build directory.
test-threads: packages-build packages-test
	cmake --preset tsan --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	cmake --build build/tsan -j $(JOBS) --target concurrency_test
	build/tsan/tests/concurrency_test --gtest_brief=1

# Debian 12 has no libstdc++ 16 for Arm64.
build/arm64-libstdcxx:
	@command -v micromamba >/dev/null || { echo "The Arm64 build needs micromamba on PATH: see docs/install.md" >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(abspath $@)" --override-channels --channel conda-forge \
	  libstdcxx-devel_linux-aarch64=16 libgcc-devel_linux-aarch64=16 || { rm -rf $@; exit 1; }

arm64: packages-build packages-arm64 build/arm64-libstdcxx
	cmake --preset arm64 --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	cmake --build build/arm64 -j $(JOBS) --target intarsia

configure-arm64-tests: packages-build packages-arm64 packages-test-arm64 build/arm64-libstdcxx
	cmake --preset arm64 --log-level=WARNING -DINTARSIA_BUILD_TESTS=ON $(CMAKE_FLAGS) >/dev/null

# Emulated CPUs without and with the dot-product instructions, each with the instruction set that dispatch must select.
ARM64_CPUS := 'QEMU_CPU=cortex-a72 INTARSIA_TEST_ISA=baseline' 'QEMU_CPU=neoverse-n1 INTARSIA_TEST_ISA=dotprod'

# The host's INTARSIA_ISA would name an instruction set that Arm64 does not have.
test-arm64 test-arm64-kernels: override export INTARSIA_ISA =

# qemu-user 7.2 itself aborts when the forked child of a multithreaded program starts a thread.
test-arm64: export GTEST_FILTER = -ModelRun.ForkedChildIsBitExactAndExits
test-arm64: configure-arm64-tests
	cmake --build build/arm64 -j $(JOBS)
	scripts/check_spills.py build/arm64/src/libintarsia_kernels.a
	for cpu in $(ARM64_CPUS); do env $$cpu ctest --test-dir build/arm64 -j $(JOBS) --output-on-failure || exit; done

test-arm64-kernels: configure-arm64-tests
	cmake --build build/arm64 -j $(JOBS) --target backends_cpu_test
	scripts/check_spills.py build/arm64/src/libintarsia_kernels.a
	printf '%s qemu-aarch64 -L /usr/aarch64-linux-gnu build/arm64/tests/backends_cpu_test --gtest_brief=1\n' \
	  $(ARM64_CPUS) | xargs -P $(JOBS) -L 1 env

# AddressSanitizer and UndefinedBehaviorSanitizer share a third build.
sanitized: packages-build packages-test packages-sanitize
	cmake --preset asan --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	cmake --build build/asan -j $(JOBS)

test-sanitized: sanitized
	ctest --test-dir build/asan -j $(JOBS) --output-on-failure

test-sanitized-models: build sanitized
	$(PYTHON) -m tests.stress.run_models build/asan/bin/intarsia "$(DIR)"

fuzz: build packages-sanitize
	cmake --preset fuzz --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	cmake --build build/fuzz -j $(JOBS) --target $(addsuffix _fuzzer,model cache array plan)
	$(PYTHON) -m tests.stress.fuzz build/fuzz $(ARGS)

test-damage: build
	$(PYTHON) -m tests.stress.corrupt_models "$(DIR)" $(ARGS)

test-soak test-large test-allocations: test-%: build
	$(PYTHON) -m tests.stress.$* $(ARGS)

# The examples that use Ray, on loopback, or download a model from Hugging Face.
test-ecosystem: build .venv/ecosystem.installed
	$(PYTHON) -m pytest -q tests/ecosystem $(ARGS)

test-models: build
	$(PYTHON) -m pytest -q tests/models --models="$(DIR)" $(ARGS)

# These two targets download PyTorch and models from Hugging Face.
test-textbook test-hub: test-%: build build/models/%
	$(PYTHON) -m pytest -q tests/models --models=build/models/$* $(ARGS)

build/models/%: | .venv/export.installed
	$(PYTHON) -m bench.export_$(subst textbook,torchvision,$*) $@.partial
	mv $@.partial $@

bench: build .venv/bench.installed
	$(PYTHON) -m bench "$(DIR)" $(ARGS)

bench-scaling: build .venv/bench.installed build/models/scaling build/models/hub
	$(PYTHON) -m bench build/models/scaling --shape 1,3,224,224 --shape 16,3,224,224 --shape 1,3,1080,1920 $(ARGS)
	$(PYTHON) -m bench build/models/hub/minilm_l6.onnx --shape 1,8 --shape 1,128 --shape 1,512 $(ARGS)
	$(PYTHON) -m bench.decoding build/models/hub/distilgpt2.onnx

bench-planner: DIR = ../shared/planner
bench-planner: command packages-bench .venv/bench.installed
	$(PYTHON) -m bench.planner "$(DIR)" $(ARGS)

lint: lint-format lint-python lint-cpp

lint-format: packages-lint
	@clang-format-22 --dry-run --Werror $(CXX_FILES)

lint-python: .venv/test.installed .venv/lint.installed
	.venv/bin/ruff format --check
	.venv/bin/ruff check
	.venv/bin/mypy

# The build's unity files are the translation units, so each library header is parsed once for many sources.
# clang-tidy reads GCC's command lines, so it needs GCC's libstdc++ and does not know all of the warning options.
lint-cpp: packages-lint build
	run-clang-tidy-22 -p $(BUILD) -j $(JOBS) -quiet -extra-arg=-Wno-unknown-warning-option \
	  -extra-arg=--gcc-install-dir="$(dir $(shell g++ -print-libgcc-file-name))" '^(?!.*nanobind)'

format: packages-lint .venv/lint.installed
	@clang-format-22 -i $(CXX_FILES)
	.venv/bin/ruff format

clean:
	rm -rf build

packages-%:
	@scripts/install-packages scripts/packages/$*.txt

.venv/bin/python: | packages-test
	python3 -m venv .venv

.PRECIOUS: .venv/%.installed build/models/%
.venv/%.installed: scripts/requirements/%.txt | .venv/bin/python
	.venv/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	touch $@
