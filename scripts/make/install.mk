# SPDX-License-Identifier: GPL-2.0 OR MIT
# Installing and packaging.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
# Where udev and systemd look: both read /usr/lib and /usr/local/lib.
SYSTEMDIR ?= $(PREFIX)/lib
# A cross build takes its man pages from a native one, since they come from running hrpinnctl.
MAN_PAGES ?= $(O)/man

MODULE_SRC := Kbuild $(filter-out %.mod.c,$(call find,module uapi,%.c %.h %.S %.mk %/Kbuild))
EXAMPLE_SRC := $(filter-out %.mod.c,$(call find,userspace/examples,%.c %.h %.py %.ports %/Kbuild))
STAGE := $(O)/stage

.PHONY: man install uninstall module-install deb tarball test-install

man: $(O)/man/hrpinnctl.1

$(O)/man/hrpinnctl.1: $(BINARIES) scripts/make/man-pages Documentation/hrpinnctl.1.in
	$(call say,MAN) scripts/make/man-pages $(O)/bin $(@D) $(VERSION)

# put MODE,DIRECTORY,FILES; fill DIRECTORY,TEMPLATE; tree DIRECTORY,FROM,FILES
put = install -D -m $1 -t "$(DESTDIR)$2" $3
fill = sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(patsubst $(PREFIX)/%,$${prefix}/%,$(LIBDIR))|; s|@VERSION@|$(VERSION)|' packaging/$2.in | \
	install -D -m 644 /dev/stdin "$(DESTDIR)$1/$2"
tree = for file in $(patsubst $2%,%,$3); do install -D -m 644 $2$$file "$(DESTDIR)$1/$$file" || exit; done

install: all $(MAN_PAGES)/hrpinnctl.1
	$(call put,755,$(PREFIX)/bin,$(BINARIES))
	$(call put,755,$(PREFIX)/libexec/hrpinn,packaging/load-models)
	for name in $(SHARED:%=%.so); do \
		install -D -m 644 $(O)/lib/$$name.1 "$(DESTDIR)$(LIBDIR)/$$name.1.$(VERSION)" && \
		ln -sf $$name.1.$(VERSION) "$(DESTDIR)$(LIBDIR)/$$name.1" && \
		ln -sf $$name.1 "$(DESTDIR)$(LIBDIR)/$$name" || exit; \
	done
	$(call put,644,$(LIBDIR),$(LIB_A))
	$(call fill,$(LIBDIR)/pkgconfig,hrpinn.pc)
	$(call fill,$(LIBDIR)/pkgconfig,hrpinn-model.pc)
	$(call fill,$(LIBDIR)/pkgconfig,hrpinn-train.pc)
	$(call put,644,$(PREFIX)/include/hrpinn,userspace/lib/*/hrpinn*.h)
	$(call put,644,$(PREFIX)/include/hrpinn/uapi,uapi/*.h)
	$(call put,644,$(PREFIX)/share/man/man1,$(MAN_PAGES)/*.1)
	$(call put,644,$(PREFIX)/share/bash-completion/completions,packaging/hrpinnctl.bash)
	@$(call tree,$(PREFIX)/share/hrpinn/models,models/,$(call find,models,%.plant %.safetensors %.csv %.ports))
	@$(call tree,$(PREFIX)/share/hrpinn/examples,userspace/examples/,$(EXAMPLE_SRC))
	$(call put,644,$(PREFIX)/share/hrpinn/overlays,packaging/overlays/*)
	$(call put,644,$(PREFIX)/share/hrpinn/licenses,COPYING LICENSES/*)
	$(call put,644,$(SYSTEMDIR)/udev/rules.d,packaging/60-hrpinn.rules)
	$(call put,644,$(SYSTEMDIR)/sysusers.d,packaging/sysusers.d/hrpinn.conf)
	$(call put,644,$(SYSTEMDIR)/modules-load.d,packaging/modules-load.d/hrpinn.conf)
	$(call fill,$(SYSTEMDIR)/systemd/system,hrpinn-models.service)
	@$(call tree,$(PREFIX)/src/hrpinn-$(VERSION),,$(MODULE_SRC))
	$(call fill,$(PREFIX)/src/hrpinn-$(VERSION),dkms.conf)
	@[ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || /sbin/ldconfig

# Installs once more into a scratch directory, to learn what there is to remove.
uninstall:
	@rm -rf $(STAGE) && $(MAKE) -s install DESTDIR=$(STAGE)
	cd $(STAGE) && find . ! -type d -printf '$(DESTDIR)/%P\0' >../installed
	xargs -0 rm -f <$(O)/installed
	cd $(STAGE) && find . -depth -type d -regex '.*/\(include\|libexec\|share\|src\)/hrpinn.*' \
		-printf '$(DESTDIR)/%P\0' >../installed
	xargs -0 rmdir --ignore-fail-on-non-empty <$(O)/installed

module-install:
	$(MAKE) -C $(KDIR) M=$(CURDIR) $(if $(DESTDIR),INSTALL_MOD_PATH="$(DESTDIR)") modules_install
	@[ -n "$(DESTDIR)" ] || /sbin/depmod -a

deb:
	@scripts/package/deb

tarball:
	+$(call ready,guest,man)
	@scripts/package/tarball $(VERSION)

test-install:
	@scripts/package/check
