# SPDX-License-Identifier: GPL-2.0 OR MIT
$(O)/tests/fuzz/program: $(O)/obj/tests/unit/support/sample.o
