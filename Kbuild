# SPDX-License-Identifier: GPL-2.0 OR MIT
include $(src)/module/engine/objects.mk

integer-objects := main.o device.o memory.o program.o registry.o step.o rollout.o pace.o \
	counters.o pmu.o loop/cpu.o loop/file.o loop/thread.o \
	$(addprefix engine/, $(ENGINE_OBJECTS) period.o period_check.o)
float-objects := $(addprefix engine/, $(ENGINE_KERNELS) observer.o)

obj-m := hrpinn.o
hrpinn-y := $(addprefix module/, $(integer-objects) $(float-objects))

# Kernels before 5.18 are C89.
ccflags-y := -std=gnu11 -Wno-declaration-after-statement

# For the tracepoint machinery, which includes module/trace.h by name.
CFLAGS_module/main.o += -I$(src)

# Kernels before 6.10 do not say how to compile floating point.
fpu-flags-riscv := $(patsubst -march=rv64ima%,-march=rv64imafd%,$(filter -march=%,$(KBUILD_CFLAGS)))
fpu-flags-x86 := -msse -msse2 -mhard-float
float-flags := $(or $(CC_FLAGS_FPU),$(fpu-flags-$(SRCARCH))) $(KERNEL_FLAGS) $(KERNEL_FLAGS_$(SRCARCH))
float-flags-removed := $(CC_FLAGS_NO_FPU) -mgeneral-regs-only $(CC_FLAGS_FTRACE) -ftrivial-auto-var-init=%

# objtool insists on frames where they are configured, and KASAN walks them from interrupts.
ifneq ($(CONFIG_STACK_VALIDATION)$(CONFIG_KASAN),)
float-flags-removed += $(if $(CONFIG_FRAME_POINTER),-fomit-frame-pointer)
endif

$(foreach object,$(float-objects), \
	$(eval CFLAGS_module/$(object) += $(float-flags)) \
	$(eval CFLAGS_REMOVE_module/$(object) += $(float-flags-removed)))
CFLAGS_module/engine/kernels/dense.o += $(DENSE_FLAGS_$(SRCARCH))
