# SPDX-License-Identifier: GPL-2.0 OR MIT
include $(src)/module/engine/objects.mk

objects-in = $(patsubst $(src)/module/%.c,%.o,$(sort $(wildcard $(src)/module/$1*.c)))

integer-objects := $(call objects-in,) $(call objects-in,loop/) \
	$(addprefix ports/, bind.o consumer.o kinds.o settings.o transfer.o) \
	$(addprefix engine/, $(ENGINE_OBJECTS) period.o period_check.o)
float-objects := $(addprefix engine/, $(ENGINE_KERNELS) observer.o) ports/scale.o

obj-m := hrpinn.o
hrpinn-y := $(addprefix module/, $(integer-objects) $(float-objects))
hrpinn-$(CONFIG_GPIOLIB) += $(addprefix module/ports/, encoder.o gpio.o line.o)
hrpinn-$(CONFIG_PWM) += module/ports/pwm.o

# These subsystems may be modules, which hrpinn.ko must not depend on.
obj-m += $(if $(CONFIG_IIO),hrpinn_iio.o) $(if $(CONFIG_CAN_DEV),hrpinn_can.o)
hrpinn_iio-y := module/ports/iio.o
hrpinn_can-y := module/ports/can.o

# Kernels before 5.18 are C89.
ccflags-y := -std=gnu11 -Wno-declaration-after-statement

# GCC 13 makes unwind tables for riscv by default, and older kernels lack their relocations.
ccflags-$(CONFIG_RISCV) += -fno-asynchronous-unwind-tables -fno-unwind-tables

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
