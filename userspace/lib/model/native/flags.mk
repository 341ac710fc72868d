# SPDX-License-Identifier: GPL-2.0 OR MIT
# The library carries the engine's definitions of the ops, and builds them as the engine is built.
NATIVE_TEXTS := $(wildcard module/engine/values/*.h userspace/lib/model/native/templates/*) \
	module/engine/objects.mk module/fpu.mk

$(O)/obj/userspace/lib/model/native/texts.o: $(NATIVE_TEXTS) $(O)/obj/sources
$(O)/obj/userspace/lib/model/native/texts.o: CFLAGS += -DNATIVE_TEXTS='"$(NATIVE_TEXTS)"'
$(O)/obj/userspace/lib/model/native/build.o: \
	CFLAGS += -DENGINE_FLAGS='"$(KERNEL_FLAGS) $(KERNEL_FLAGS_$(ENGINE_ARCH)) $(NATIVE_FLAGS) \
		$(NATIVE_FLAGS_$(ENGINE_ARCH))"'
