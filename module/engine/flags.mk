# SPDX-License-Identifier: GPL-2.0 OR MIT
include module/engine/objects.mk

# As the kernel names it.
ENGINE_ARCH := $(subst x86_64,x86,$(subst riscv64,riscv,$(firstword $(subst -, ,$(MACHINE)))))

$(O)/obj/module/engine/kernels/%.o $(O)/obj/userspace/lib/runtime/simd_kernels.o: \
	CFLAGS += $(KERNEL_FLAGS) $(KERNEL_FLAGS_$(ENGINE_ARCH))
$(O)/obj/module/engine/kernels/dense.o: CFLAGS += $(DENSE_FLAGS_$(ENGINE_ARCH))
