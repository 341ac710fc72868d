# SPDX-License-Identifier: GPL-2.0 OR MIT
include module/engine/objects.mk

# As the kernel names it.
ENGINE_ARCH := $(subst x86_64,x86,$(subst riscv64,riscv,$(firstword $(subst -, ,$(MACHINE)))))

$(O)/obj/module/engine/loops/%.o $(O)/obj/userspace/lib/convoy_loops.o: \
	CFLAGS += $(LOOP_FLAGS) $(LOOP_FLAGS_$(ENGINE_ARCH))
$(O)/obj/module/engine/loops/dense.o: CFLAGS += $(DENSE_FLAGS_$(ENGINE_ARCH))
