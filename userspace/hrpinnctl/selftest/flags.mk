# SPDX-License-Identifier: GPL-2.0 OR MIT
# The assembler reads models, so the compiler's list of dependencies lacks them.
$(O)/obj/userspace/hrpinnctl/selftest/subjects.o: $(wildcard models/*.plant models/*.safetensors)
