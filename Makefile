# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Builds userspace into $(O). The module is built by Kbuild: see "make module".
# Sources are found by wildcard; a directory adds flags of its own in a flags.mk.

VERSION := 0.2.0

O ?= build
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool || echo bpftool)
PROTOC_C ?= protoc-c
ONNX_PROTO ?= /usr/include/onnx/onnx.proto
CCACHE ?= $(shell command -v ccache)
WERROR ?= -Werror
KDIR ?= /lib/modules/$(shell uname -r)/build
export HRPINN_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hrpinn

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := all

# Results are the same on every machine only with these flags, so a CFLAGS from the command line
# adds to them instead of replacing them.
USER_CFLAGS := $(CFLAGS)
override undefine CFLAGS
CFLAGS := -std=gnu11 -O2 -g -Wall -Wextra $(WERROR) -fdebug-prefix-map=$(CURDIR)=. \
	$(USER_CFLAGS) -ffp-contract=off -fPIC -fno-semantic-interposition
INCLUDES := -I. -Iuserspace -Iuserspace/lib $(addprefix -iquote userspace/lib/,runtime model train) \
	-isystem $(O)/gen -D_GNU_SOURCE
MACHINE := $(shell $(CC) -dumpmachine)

# Tracing needs clang, libbpf and a bpftool that runs, which Ubuntu's does not on a vendor's kernel.
TRACER ?= $(shell { command -v $(CLANG) && $(BPFTOOL) version && \
	$(CC) $(CPPFLAGS) -E -include bpf/libbpf.h -xc /dev/null; } >/dev/null 2>&1 && echo yes)
TRACER := $(TRACER)

RUNTIME_LIBS := -lm -pthread
MODEL_LIBS := -ljansson -lcsv -lprotobuf-c $(RUNTIME_LIBS)
TOOL_LIBS = $(if $(TRACER),-lbpf) $(MODEL_LIBS)
TRAIN_LIBS := -fopenmp -llapacke -lopenblas

ifeq ($(V),1)
say =
else
say = @printf '  %-7s %s\n' $1 $@;
endif
ifneq ($(findstring s,$(firstword -$(MAKEFLAGS))),)
say = @
endif

find = $(sort $(foreach d,$(wildcard $(addsuffix /*,$1)),$(call find,$d,$2) $(filter $2,$d)))
objects = $(patsubst %.c,$(O)/obj/%.o,$1)
programs = $(patsubst $1/%.c,$(O)/$2/%,$(wildcard $1/*.c))

USERSPACE_SRC := $(filter-out $(if $(TRACER),%/no_trace.c,userspace/trace/% userspace/hrpinnctl/trace/%), \
	$(call find,userspace,%.c))
BPF_SRC := $(filter %.bpf.c,$(USERSPACE_SRC))
MAIN_SRC := userspace/hrpinnctl/main.c
LIB_SRC := $(filter-out %.mod.c,$(call find,userspace/lib/runtime module/engine,%.c))
SUPPORT_SRC := $(filter userspace/lib/support/%,$(USERSPACE_SRC))
MODEL_SRC := $(filter userspace/lib/model/%,$(USERSPACE_SRC))
TRAIN_SRC := $(filter userspace/lib/train/%,$(USERSPACE_SRC))
TRAIN_COMMAND_SRC := $(filter userspace/hrpinnctl/training/% userspace/studies/commands/%, \
	$(USERSPACE_SRC))
STUDY_SRC := $(filter-out $(TRAIN_COMMAND_SRC),$(filter userspace/studies/%,$(USERSPACE_SRC)))
COMMAND_SRC := $(filter-out $(MAIN_SRC) $(TRAIN_COMMAND_SRC), \
	$(filter userspace/hrpinnctl/%,$(USERSPACE_SRC)))
TOOL_SRC := $(filter-out $(BPF_SRC) \
	$(addprefix userspace/,$(addsuffix /%,lib/runtime lib/support lib/train studies hrpinnctl examples python)),$(USERSPACE_SRC))

SKELETONS := $(patsubst userspace/trace/%.bpf.c,$(O)/gen/%.skel.h,$(BPF_SRC))

LIB_A := $(O)/lib/libhrpinn.a
SUPPORT_A := $(O)/obj/libsupport.a
TOOL_A := $(O)/obj/libtools.a $(SUPPORT_A) $(LIB_A)
COMMAND_A := $(O)/obj/libcommands.a
TRAIN_A := $(O)/obj/libtrain.a

BINARIES := $(O)/bin/hrpinnctl $(O)/bin/hrpinnctl-training
SHARED := libhrpinn libhrpinn-model libhrpinn-train
LIBRARIES := $(SHARED:%=$(O)/lib/%.so) $(LIB_A)
EXAMPLES := $(call programs,userspace/examples,examples)
UNIT_TESTS := $(call programs,tests/unit,tests/unit)
KSELFTESTS := $(call programs,tests/kselftest,tests/kselftest)
STRESS_PROGRAMS := $(call programs,tests/stress,tests/stress)
FUZZERS := $(call programs,tests/fuzz,tests/fuzz)
BENCHMARKS := $(call programs,scripts/bench,bench)
FLAG_FILES := $(call find,userspace module/engine tests scripts/bench,%/flags.mk)

.PHONY: all unit-tests kselftests stress-programs fuzzers benchmarks module clean FORCE
all: $(BINARIES) $(LIBRARIES) $(EXAMPLES)
unit-tests: $(UNIT_TESTS)
kselftests: $(KSELFTESTS)
stress-programs: $(STRESS_PROGRAMS)
fuzzers: $(FUZZERS)
benchmarks: $(BENCHMARKS)

module:
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

clean:
	rm -rf $(O)

# Each stamp changes only when its text does: other flags rebuild, and a deleted source relinks.
stamp = @mkdir -p $(@D); echo '$1' | cmp -s - $@ || echo '$1' >$@
BUILD_FLAGS := $(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)

$(O)/obj/flags: FORCE
	$(call stamp,$(BUILD_FLAGS))

$(O)/obj/sources: FORCE
	$(call stamp,$(USERSPACE_SRC) $(LIB_SRC))

$(O)/obj/probed: $(O)/obj/flags
	@CC='$(CC) $(CPPFLAGS)' PROTOC_C='$(PROTOC_C)' ONNX_PROTO='$(ONNX_PROTO)' scripts/make/probe
	@touch $@

compile = $(call say,CC) mkdir -p $(@D) && \
	$(CCACHE) $(CC) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<
link = $(call say,LD) mkdir -p $(@D) && $(CC) $(USER_CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ \
	$(filter %.o,$^) -Wl,--start-group $(filter %.a,$^) -Wl,--end-group

$(O)/obj/%.o: %.c $(O)/obj/probed $(FLAG_FILES)
	$(compile)

$(call objects,$(filter userspace/lib/model/import/%,$(MODEL_SRC))): $(O)/gen/onnx.pb-c.h
$(call objects,userspace/trace/tracer.c): $(SKELETONS)

$(O)/obj/userspace/lib/train/%.o: CFLAGS += -fopenmp
$(O)/obj/userspace/studies/%.o: CFLAGS += -fopenmp
$(O)/obj/userspace/hrpinnctl/training/%.o: CFLAGS += -fopenmp
$(O)/obj/userspace/%.o: CFLAGS += -DHRPINN_VERSION='"$(VERSION)"'
$(O)/obj/userspace/examples/%.o: CFLAGS += $(addprefix -idirafter userspace/lib/,runtime model train)
$(O)/obj/tests/%.o: CFLAGS += -isystem $(HRPINN_CACHE)/kernel-files/kselftest

$(O)/gen/onnx.pb-c.h: $(O)/obj/probed
	$(call say,PROTOC) mkdir -p $(@D) && \
		$(PROTOC_C) --c_out=$(@D) -I$(dir $(ONNX_PROTO)) $(ONNX_PROTO)

$(O)/obj/onnx.pb-c.o: $(O)/gen/onnx.pb-c.h
	$(call say,CC) $(CCACHE) $(CC) $(CPPFLAGS) $(CFLAGS) -w -c -o $@ $(<:.h=.c)

# BPF code is the same for every target, so it takes the build machine's headers.
$(O)/obj/%.bpf.o: %.bpf.c $(O)/obj/probed
	$(call say,BPF) mkdir -p $(@D) && $(CLANG) -target bpf -O2 -g -Wall $(WERROR) -I. -Iuserspace \
		-idirafter /usr/include/$$(gcc -print-multiarch) -fdebug-prefix-map=$(CURDIR)=. \
		-MD -MP -c -o $@ $<

$(O)/gen/%.skel.h: $(O)/obj/userspace/trace/%.bpf.o
	$(call say,SKEL) mkdir -p $(@D) && $(BPFTOOL) gen skeleton $< >$@

$(LIB_A): $(call objects,$(LIB_SRC))
$(O)/obj/libtools.a: $(call objects,$(TOOL_SRC)) $(O)/obj/onnx.pb-c.o
$(SUPPORT_A): $(call objects,$(SUPPORT_SRC))
$(COMMAND_A): $(call objects,$(COMMAND_SRC))
$(TRAIN_A): $(call objects,$(TRAIN_SRC) $(STUDY_SRC))

$(TOOL_A) $(COMMAND_A) $(TRAIN_A): $(O)/obj/sources
	$(call say,AR) mkdir -p $(@D) && rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

# A command registers itself and nothing refers to it, so an archive would leave it out.
$(O)/bin/hrpinnctl: $(call objects,$(MAIN_SRC) $(COMMAND_SRC)) $(TOOL_A)
	$(link) $(TOOL_LIBS)

$(O)/bin/hrpinnctl-training: $(call objects,$(MAIN_SRC) $(TRAIN_COMMAND_SRC)) \
		$(COMMAND_A) $(TRAIN_A) $(TOOL_A)
	$(link) $(TRAIN_LIBS) $(TOOL_LIBS)

$(EXAMPLES): $(O)/examples/%: $(O)/obj/userspace/examples/%.o $(SHARED:%=$(O)/lib/%.so)
	$(link) -L$(O)/lib $(SHARED:lib%=-l%) -Wl,-rpath,'$$ORIGIN/../lib' -lm -pthread

support = $(call objects,$(wildcard tests/$1/support/*.c))

$(UNIT_TESTS): $(O)/%: $(O)/obj/%.o $(call support,unit) $(COMMAND_A) $(TRAIN_A) $(TOOL_A)
	$(link) -lcmocka $(TRAIN_LIBS) $(TOOL_LIBS)

$(KSELFTESTS) $(STRESS_PROGRAMS): $(O)/%: $(O)/obj/%.o $(call support,kselftest) $(TOOL_A)
	$(link) $(TOOL_LIBS)

$(FUZZERS): $(O)/%: $(O)/obj/%.o $(call support,fuzz) $(COMMAND_A) $(TOOL_A)
	$(link) -fsanitize=fuzzer $(TOOL_LIBS)

$(BENCHMARKS): $(O)/bench/%: $(O)/obj/scripts/bench/%.o $(TOOL_A)
	$(link) $(TOOL_LIBS)

include $(FLAG_FILES) $(wildcard scripts/make/*.mk)
-include $(call find,$(O)/obj,%.d)
