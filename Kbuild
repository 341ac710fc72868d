# SPDX-License-Identifier: GPL-2.0 OR MIT
include $(src)/module/engine/objects.mk

objects-in = $(patsubst $(src)/module/%.c,%.o,$(sort $(wildcard $(src)/module/$1*.c)))

integer-objects := $(call objects-in,) $(call objects-in,loop/) \
	$(addprefix ports/, bind.o consumer.o kinds.o settings.o transfer.o) \
	$(addprefix engine/, $(ENGINE_OBJECTS) period.o period_check.o)
float-objects := $(addprefix module/engine/, $(ENGINE_KERNELS) observer.o) module/ports/scale.o

obj-m := hrpinn.o
hrpinn-y := $(addprefix module/, $(integer-objects)) $(float-objects)
hrpinn-$(CONFIG_GPIOLIB) += $(addprefix module/ports/, encoder.o gpio.o line.o)
hrpinn-$(CONFIG_PWM) += module/ports/pwm.o

# These subsystems may be modules, which hrpinn.ko must not depend on.
obj-m += $(if $(CONFIG_IIO),hrpinn_iio.o) $(if $(CONFIG_CAN_DEV),hrpinn_can.o)
hrpinn_iio-y := module/ports/iio.o
hrpinn_can-y := module/ports/can.o

include $(src)/module/fpu.mk

# For the tracepoint machinery, which includes module/trace.h by name.
CFLAGS_module/main.o += -I$(src)
CFLAGS_module/engine/kernels/dense.o += $(DENSE_FLAGS_$(SRCARCH))

# These run in every period, and do without the tracer's hooks and the clearing of locals.
$(foreach object,engine/period.o loop/interrupt.o loop/serve.o ports/transfer.o, \
	$(eval CFLAGS_REMOVE_module/$(object) += $(CC_FLAGS_FTRACE) -ftrivial-auto-var-init=%))
