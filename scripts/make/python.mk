# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The Python package. "make python" builds it for PYTHONPATH=$(O)/python. Its extension keeps to
# the stable ABI, so one build serves every Python from 3.11 on.

PYTHON ?= /usr/bin/python3
PYTHON_INCLUDE ?= $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
PYTHONDIR ?= $(PREFIX)/lib/python3/dist-packages

PYTHON_SRC := $(wildcard $(addprefix userspace/python/hrpinn/,*.py *.pyi py.typed))
PYTHON_CORE := $(O)/obj/userspace/python/core.o $(O)/lib/libhrpinn-model.so $(O)/lib/libhrpinn.so

.PHONY: python python-install python-bundle
python: $(PYTHON_SRC:userspace/%=$(O)/%) $(O)/python/hrpinn/_core.abi3.so $(LIBRARIES)

$(O)/python/hrpinn/%: userspace/python/hrpinn/%
	@install -D -m 644 $< $@

$(O)/obj/userspace/python/%.o: CFLAGS += -isystem $(PYTHON_INCLUDE)

# The extension looks for the libraries in the build tree, in the package, or where the system does.
$(O)/python/hrpinn/_core.abi3.so: RUNPATH := -Wl,-rpath,'$$ORIGIN/../../lib'
$(O)/obj/python-bundle/_core.abi3.so: RUNPATH := -Wl,-rpath,'$$ORIGIN/lib'
$(addsuffix /_core.abi3.so,$(O)/python/hrpinn $(O)/obj/python-bundle $(O)/obj/python-install): \
		$(PYTHON_CORE)
	$(link) -shared -L$(O)/lib -lhrpinn-model -lhrpinn $(RUNPATH)

python-install: $(O)/obj/python-install/_core.abi3.so
	$(call put,644,$(PYTHONDIR)/hrpinn,$(PYTHON_SRC) $<)

# What a wheel holds.
python-bundle: $(O)/obj/python-bundle/_core.abi3.so $(SHARED:%=$(O)/lib/%.so.1)
	$(call put,644,/hrpinn,$(PYTHON_SRC) $<)
	$(call put,644,/hrpinn/lib,$(filter %.so.1,$^))
	$(OBJCOPY) --strip-debug "$(DESTDIR)/hrpinn/_core.abi3.so"
	for library in "$(DESTDIR)"/hrpinn/lib/*; do $(OBJCOPY) --strip-debug "$$library" || exit; done
