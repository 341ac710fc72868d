# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Gives the flags for floating point to each of $(float-objects), for this module's Kbuild and for
# that of native code. It follows engine/objects.mk.

# Kernels before 5.18 are C89.
ccflags-y += -std=gnu11 -Wno-declaration-after-statement
# GCC 13 makes unwind tables for riscv by default, and older kernels lack their relocations.
ccflags-$(CONFIG_RISCV) += -fno-asynchronous-unwind-tables -fno-unwind-tables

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
	$(eval CFLAGS_$(object) += $(float-flags)) \
	$(eval CFLAGS_REMOVE_$(object) += $(float-flags-removed)))
