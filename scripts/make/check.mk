# SPDX-License-Identifier: GPL-2.0 OR MIT
# The targets that run things. Each installs what it lacks first.

export HRPINN_BUILD := $(O)
GUESTS := stock vector debug 6.1 newest x86-rt arm64
JOBS := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# ready GROUP,TARGETS: installs a group of scripts/deps, then builds.
ready = @HRPINN_VERBOSE=1 scripts/deps $1 && $(MAKE) -s $(JOBS) all $2
guests = @for guest in $1; do HRPINN_VERBOSE=1 scripts/guest/prepare $$guest || exit; done

.PHONY: demo test test-debug test-kernels stress fuzz fuzz-short lint docs bench

demo:
	+$(call ready,guest)
	$(call guests,stock)
	@scripts/vm --icount scripts/guest/demo

test:
	+$(call ready,test,unit-tests python)
	$(call guests,stock)
	@scripts/guest/build stock all kselftests benchmarks
	@scripts/test unit cli stock

test-debug:
	$(call guests,debug)
	@scripts/test debug

test-kernels:
	$(call guests,$(GUESTS))
	@scripts/test $(GUESTS)

stress:
	$(call guests,debug)
	@scripts/test --verbose stress

fuzz:
	@scripts/fuzz

fuzz-short:
	@scripts/fuzz --short

lint:
	@scripts/lint

docs:
	+$(call ready,build docs)
	sphinx-build -q -W --keep-going -D version=$(VERSION) -D release=$(VERSION) \
		Documentation $(O)/html

bench:
	+$(call ready,test,benchmarks)
	@scripts/bench/page
