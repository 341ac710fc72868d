# SPDX-License-Identifier: GPL-2.0 OR MIT
# libmatio is loaded at run time, by the name of the version whose header was compiled in.
$(O)/obj/userspace/lib/support/table/arrays.o: CFLAGS += -DMATIO_SONAME='"$(basename $(basename \
	$(notdir $(realpath $(shell $(CC) $(CPPFLAGS) $(LDFLAGS) -print-file-name=libmatio.so)))))"'
