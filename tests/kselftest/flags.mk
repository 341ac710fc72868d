# SPDX-License-Identifier: GPL-2.0 OR MIT
# These run the selftests' programs in-process.
$(O)/tests/unit/library $(O)/tests/unit/job: $(O)/obj/tests/kselftest/support/kernel.o
