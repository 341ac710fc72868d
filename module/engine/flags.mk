# SPDX-License-Identifier: GPL-2.0 OR MIT
include module/engine/objects.mk

$(O)/obj/module/engine/loops/%.o: CFLAGS += $(LOOP_FLAGS) \
	$(LOOP_FLAGS_$(patsubst x86_64,x86,$(patsubst riscv64,riscv,$(firstword $(subst -, ,$(MACHINE))))))
