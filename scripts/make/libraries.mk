# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The three shared libraries. Each exports what its public headers declare. What the libraries
# above it need beyond that is exported as hrpinn_private_*, under a version that names this release.

NM := $(shell $(CC) -print-prog-name=nm)
OBJCOPY := $(shell $(CC) -print-prog-name=objcopy)
PARTS := $(O)/obj/libraries

public-headers = $(wildcard userspace/lib/$1/hrpinn*.h)
exports = CC='$(CC) $(INCLUDES) $(CPPFLAGS)' NM='$(NM)' scripts/make/exports

# Each library as one object, with the members of the support archive that it uses.
$(PARTS)/runtime.o: $(call objects,$(LIB_SRC))
$(PARTS)/model.o: $(call objects,$(MODEL_SRC)) $(O)/obj/onnx.pb-c.o $(SUPPORT_A)
$(PARTS)/train.o: $(call objects,$(TRAIN_SRC)) $(SUPPORT_A)
$(addprefix $(PARTS)/,runtime.o model.o train.o): $(O)/obj/sources
	$(call say,LD) mkdir -p $(@D) && $(CC) -r -nostdlib -o $@ $(filter %.o,$^) $(filter %.a,$^)

$(PARTS)/%.public: $(PARTS)/%.o $(call public-headers,*) scripts/make/exports
	@$(exports) public $< $(call public-headers,*) >$@

$(PARTS)/runtime.private: $(PARTS)/model.o
$(PARTS)/%.private: $(PARTS)/%.o $(PARTS)/%.public $(PARTS)/train.o
	@$(exports) private $< $(PARTS)/$*.public $(filter-out $<,$(filter %.o,$^)) >$@

$(PARTS)/train.private:
	@mkdir -p $(@D) && touch $@

$(PARTS)/renames: $(PARTS)/runtime.private $(PARTS)/model.private
	@sed '/^hrpinn_/d; s/.*/& hrpinn_private_&/' $^ >$@

$(PARTS)/%.renamed.o: $(PARTS)/%.o $(PARTS)/renames
	@$(OBJCOPY) --redefine-syms=$(PARTS)/renames $< $@

# version NAME,COMMAND: a version of the symbols that COMMAND prints.
version = echo '$1 {'; $2 | sed '/^hrpinn_/!s/^/hrpinn_private_/; s/$$/;/; 1s/^/global: /'; echo '};'
RELEASED := scripts/make/libhrpinn-1.symbols

$(PARTS)/runtime.map: $(PARTS)/runtime.public $(PARTS)/runtime.private $(RELEASED)
	@{ $(call version,HRPINN_1,cat $(RELEASED)); \
	   $(call version,HRPINN_1.1,grep -vxFf $(RELEASED) $<); \
	   $(call version,HRPINN_PRIVATE_$(VERSION),cat $(word 2,$^)); } | sed '$$s/^/local: *; /' >$@

$(PARTS)/%.map: $(PARTS)/%.public $(PARTS)/%.private
	@{ $(call version,HRPINN_$(shell echo $* | tr a-z A-Z)_1,cat $<); \
	   $(call version,HRPINN_PRIVATE_$(VERSION),cat $(word 2,$^)); } | sed '$$s/^/local: *; /' >$@

# A library finds those below it in its own directory, wherever that is.
shared = $(link) -shared -Wl,-soname,$(@F),--version-script,$(filter %.map,$^),-z,defs,-Bsymbolic-functions \
	$(filter %.so.1,$^) $(if $(filter %.so.1,$^),-Wl$(comma)-rpath$(comma)'$$ORIGIN')
comma := ,

$(O)/lib/libhrpinn.so.1: $(PARTS)/runtime.renamed.o $(PARTS)/runtime.map
	$(shared) $(RUNTIME_LIBS)

$(O)/lib/libhrpinn-model.so.1: $(PARTS)/model.renamed.o $(PARTS)/model.map $(O)/lib/libhrpinn.so.1
	$(shared) $(MODEL_LIBS)

$(O)/lib/libhrpinn-train.so.1: $(PARTS)/train.renamed.o $(PARTS)/train.map \
		$(O)/lib/libhrpinn-model.so.1 $(O)/lib/libhrpinn.so.1
	$(shared) $(TRAIN_LIBS) $(MODEL_LIBS)

$(O)/lib/%.so: $(O)/lib/%.so.1
	@ln -sf $(<F) $@
