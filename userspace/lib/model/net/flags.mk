# SPDX-License-Identifier: GPL-2.0 OR MIT
# These loops are the trainers' innermost. Vectorising them reorders no sum.
$(O)/obj/userspace/lib/model/net/%.o: CFLAGS += -O3 -fno-math-errno -fno-trapping-math
