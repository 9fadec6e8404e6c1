# Short names for the everyday jobs; CMake does the building. Each target installs what it lacks.

PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
WERROR ?= OFF
DURATION ?= 600
TESTS ?= test_threads
MODEL ?= openai-community/gpt2
PROMPT ?= The lamp on the lighthouse keeper's desk
TEXT ?= build/devil.txt
RANKS ?= 1
PICTURE ?= $(SAMPLE_PICTURE)
export PROMPT
# Without cached bytecode, every import of the peers compiles them again.
unexport PYTHONDONTWRITEBYTECODE

PACKAGES := gcc g++ cmake ninja-build pkg-config libsleef-dev libjansson-dev zlib1g-dev \
            libcmocka-dev libpcre2-dev libstb-dev
MPI_PACKAGES := libopenmpi-dev openmpi-bin
TEST_PACKAGES := python3 $(MPI_PACKAGES) dataset-fashion-mnist
AARCH64_PACKAGES := gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
SAMPLE_PICTURE := /usr/share/matplotlib/mpl-data/sample_data/grace_hopper.jpg
CLANG := CC=clang CXX=clang++
BUILD := cmake --build build --parallel $(JOBS)
CTEST := ctest --output-on-failure --no-tests=error --parallel $(JOBS)
SANITIZED := -DWICK_SANITIZE=address,undefined -DWICK_MOCK_CACHE=$(CURDIR)/build/tests/cuda/cache
# $(call configure,FOLDER,OPTIONS). A comma would end the options. A folder that exists keeps its generator.
configure = CMAKE_GENERATOR=Ninja cmake -S . -B $(1) -DWICK_WERROR=$(WERROR) $(2) >/dev/null

.PHONY: $(shell sed -n 's/^\([a-z0-9-]*\):.*/\1/p' Makefile)
# The targets share one build folder, and each is parallel inside.
.NOTPARALLEL:

all: configure ## Build everything in build/
	@$(BUILD)

demo: configure ## Train a classifier on handwritten digits
	@$(BUILD) --target digits
	@build/examples/digits examples/digits/digits.csv

gpt2: configure ## Generate text with GPT-2 (MODEL=org/name, PROMPT=text, ARGS=flags)
	@$(BUILD) --target gpt2
	@model=$$(scripts/model $(MODEL)) && build/examples/gpt2 "$$model" $(ARGS) -- "$$PROMPT"

finetune: configure $(TEXT) ## Fine-tune GPT-2 on a text into build/finetuned, and sample it (TEXT=file, ARGS=flags)
	@$(BUILD) --target gpt2 gpt2_finetune
	@model=$$(scripts/model $(MODEL)) && build/examples/gpt2_finetune "$$model" "$(TEXT)" build/finetuned $(ARGS)
	@build/examples/gpt2 build/finetuned -- "$$PROMPT"

perplexity: configure $(TEXT) ## Measure GPT-2's perplexity on a text (TEXT=file, ARGS=flags)
	@$(BUILD) --target gpt2_perplexity
	@model=$$(scripts/model $(MODEL)) && build/examples/gpt2_perplexity "$$model" "$(TEXT)" $(ARGS)

build/devil.txt: | configure
	@examples/gpt2/fetch-text $@

fashion: ## Train a CNN on Fashion-MNIST, and plot its loss in build/ (RANKS=n for mpirun, ARGS=flags)
	@scripts/need $(PACKAGES) dataset-fashion-mnist $(if $(filter-out 1,$(RANKS)),$(MPI_PACKAGES))
	@$(call configure,build)
	@$(BUILD) --target fashion
	@$(if $(filter-out 1,$(RANKS)),mpirun -np $(RANKS)) build/examples/fashion /usr/share/datasets/fashion-mnist \
	    --checkpoint build/fashion.safetensors --plot build/fashion.svg $(ARGS)

# timm's files name no classes; those of Microsoft's ResNet-50 do.
resnet: configure ## Classify a JPEG or PNG with ResNet-18 (PICTURE=file, ARGS=flags)
	@$(BUILD) --target resnet
	@[ "$(PICTURE)" != $(SAMPLE_PICTURE) ] || scripts/need python-matplotlib-data
	@model=$$(scripts/model timm/resnet18.a1_in1k model.safetensors) && \
	    names=$$(scripts/model microsoft/resnet-50 config.json) && \
	    build/examples/resnet "$$model" --labels "$$names/config.json" $(ARGS) -- "$(PICTURE)"

heat: configure ## Fit a heat equation by gradient, and draw it in build/heat.png
	@$(BUILD) --target heat
	@build/examples/heat build/heat.png

smoothing: configure ## Fit a recurrence through a custom operation with its own C kernel
	@$(BUILD) --target smoothing
	@build/examples/smoothing

test: test-packages all ## Run the tests (ARGS=flags of ctest)
	@cd build && $(CTEST) $(ARGS)

test-gpu: all ## Run the tests on an NVIDIA GPU; fails if there is none (ARGS=flags of ctest)
	@WK_DEVICE=cuda build/tests/cuda/cuda_tests transfers_
	@cd build && $(CTEST) --tests-regex '^cuda' $(ARGS)

# The first run fails, where CTest would skip, if there is no adapter.
test-webgpu: configure ## Run the tests on WebGPU through lavapipe, which needs no GPU (ALL=1 under WK_EAGER too)
	@$(BUILD) --target wick_tests webgpu_tests trust_tests digits
	@WK_DEVICE=webgpu scripts/with-webgpu build/tests/webgpu/webgpu_tests transfers_
	@cd build && ../scripts/with-webgpu $(CTEST) --build-config lavapipe --tests-regex '^webgpu' \
	    $(if $(ALL),,--exclude-regex eager) $(ARGS)

test-release: test-packages packaging-tools docs installable ## Test the API's list, each way to install, and the manual
	@scripts/need git python3 rustc
	@cd build && $(CTEST) --build-config release-checks --label-regex release $(ARGS)

test-aarch64: packages ## Run the tests for aarch64 under qemu-user, in build-aarch64/ (ALL=1 for the slow ones too)
	@scripts/need $(AARCH64_PACKAGES)
	@root=$$(scripts/aarch64-libraries) && \
	    WICK_AARCH64_ROOT=$$root $(call configure,build-aarch64,-DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake -DWICK_PROGRAMS=OFF --no-warn-unused-cli)
	@cmake --build build-aarch64 --parallel $(JOBS)
	@cd build-aarch64 && $(CTEST) $(if $(ALL),--timeout 7200,--tests-regex neon) $(ARGS)

sanitize: sanitized ## Run the tests built by Clang with ASan and UBSan, in build-sanitize/ (ARGS=flags of ctest)
	@cd build-sanitize && $(CTEST) $(ARGS)

coverage: sanitized ## Do the same, with a part on lavapipe, and fail if too few of the library's lines ran
	@scripts/coverage build-sanitize $(CTEST) --build-config coverage

fuzz: sanitized ## Fuzz each parser, keeping the corpora in build-sanitize/fuzz/ (DURATION=seconds, PARSER=just one)
	@FUZZ_SECONDS=$(DURATION) cmake --build build-sanitize --parallel $(JOBS) --target fuzz$(if $(PARSER),_$(PARSER))

sanitize-threads: packages test-packages clang-packages ## Run the tests of threads under ThreadSanitizer, in build-threads/ (TESTS=words)
	@$(CLANG) $(call configure,build-threads,-DWICK_SANITIZE=thread)
	@cmake --build build-threads --parallel $(JOBS) --target wick_tests trust_tests planted_fault
	@tests/sanitizers/are-live build-threads thread
	@build-threads/tests/wick_tests --quick $(TESTS)
	@build-threads/tests/trust/trust_tests test_races test_exits

memcheck: test-packages configure ## Fail the allocations of saves and loads under Valgrind (ALL=1 for those of every function)
	@scripts/need valgrind
	@$(BUILD) --target trust_tests
	@valgrind --quiet --error-exitcode=1 --fair-sched=yes build/tests/trust/trust_tests \
	    $(if $(ALL),test_shortage test_arguments,each_kind_of_file)

parity: configure ## Compare with PyTorch, NumPy and transformers (ARGS=flags of pytest)
	@$(BUILD) --target wick gpt2 gpt2_finetune gpt2_perplexity print_tokens tiny_gpt2 resnet
	@peers=$$(scripts/venv peers) && \
	    WICK_LIBRARY=build/libwick.so "$$peers/python" -m pytest tests/parity tests/examples $(ARGS)

bench: configure ## Time Wick beside PyTorch, torch.compile, NumPy and ggml (ARGS=--help lists the choices)
	@$(BUILD) --target bench_worker gpt2
	@$(if $(findstring --no-compile,$(ARGS)),,scripts/need python3-dev)
	@peers=$$(scripts/venv peers) && "$$peers/python" bench/run.py $(ARGS)

lint: test-packages configure ## Check the format, the folder order, and what the linters find
	@scripts/lint build $(JOBS)

format: ## Format the C and Python sources in place
	@scripts/lint --format

install: installable ## Install the libraries, their headers and the wick command under PREFIX
	@scripts/install build "$(PREFIX)"

package: packaging-tools installable ## Make a .deb and a tarball in build/packages/
	@cpack --config build/CPackConfig.cmake -B "$(CURDIR)/build/packages" >/dev/null && ls build/packages/wick*

docs: ## Render the headers with Doxygen, in build/docs/
	@scripts/need doxygen
	@mkdir -p build && doxygen docs/Doxyfile && echo build/docs/html/index.html

api: installable ## Add what is new in the public API to its list
	@scripts/need python3
	@python3 tests/release/api.py --update build

clean: ## Remove the build folders
	rm -rf build build-aarch64 build-sanitize build-threads

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' Makefile

configure: packages
	@$(call configure,build)

sanitized: packages test-packages clang-packages
	@$(CLANG) $(call configure,build-sanitize,$(SANITIZED))
	@cmake --build build-sanitize --parallel $(JOBS)
	@tests/sanitizers/are-live build-sanitize address leak undefined

installable: configure
	@$(BUILD) --target wick_installed

packaging-tools:
	@! command -v apt-get >/dev/null || scripts/need dpkg-dev file

packages:
	@scripts/need $(PACKAGES)

test-packages:
	@scripts/need $(TEST_PACKAGES)

# Whether Clang lacks its runtime and its tools shows only once it is there.
clang-packages:
	@scripts/need clang
	@scripts/need libclang-rt-dev llvm

# What the lanes of .ci/run would otherwise install at the same time.
ci-packages: clang-packages
	@scripts/with-webgpu true & scripts/need $(PACKAGES) $(TEST_PACKAGES) $(AARCH64_PACKAGES) valgrind && wait $$!
