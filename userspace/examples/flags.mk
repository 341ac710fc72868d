# SPDX-License-Identifier: GPL-2.0 OR MIT
# As the compiler builds a copy of it by default: a plan need not have the same bits everywhere.
$(O)/obj/userspace/examples/mpc.o: CFLAGS += -ffp-contract=fast
