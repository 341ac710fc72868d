# SPDX-License-Identifier: GPL-2.0 OR MIT
# The assembler reads these, so the compiler's list of dependencies lacks them.
$(O)/obj/userspace/lib/model/plant/builtin.o: models/duffing.plant models/vdp.plant
