# The end-to-end suite against the static file, and its smoke set under qemu.

# Takes the folders of the file and of its held copy.
with_static = DEFRAG_BIN=$(CURDIR)/$(1)/etcd-defrag DEFRAG_HELD_BIN=$(CURDIR)/$(2)/etcd-defrag \
	PYTHONDONTWRITEBYTECODE=1
WITH_STATIC_FILE = $(call with_static,$(STATIC),$(STATIC)/held-$(NATIVE_ARCH))
HELD_COPIES := $(ARCHITECTURES:%=$(STATIC)/held-%)

.PHONY: test-static test-emulated $(HELD_COPIES)

# Tests that hold a pause open preload hold.c, which a static program ignores. They run this copy,
# made of the same objects and that file.
$(HELD_COPIES): $(STATIC)/held-%: static-%
	$(RM) -r $@
	cp -a $(STATIC)/$* $@
	$(RM) $@/etcd-defrag
	$(call triplet,$*)-gcc $(call static_cflags,$*) -DWRAPPED -c -o $@/hold.o tests/harness/hold.c
	+$(call make_static,$*,$@,$@/hold.o -Xlinker --wrap=curl_easy_setopt)

$(STATIC)/qemu-%/etcd-defrag:
	mkdir -p $(@D)
	printf '#!/bin/sh\nexec %s %s "$$@"\n' "$$(command -v qemu-$(CPU_$(FOREIGN_ARCH)))" \
		$(CURDIR)/$(STATIC)/$*/etcd-defrag >$@
	chmod +x $@

# The hook functions belong to the shared library, which the static build does not make.
test-static: WITH_TOOL = $(WITH_STATIC_FILE)
test-static: static $(STATIC)/held-$(NATIVE_ARCH)
	$(PYTEST) tests/release/test_static.py tests/e2e --ignore=tests/e2e/test_hook_functions.py

EMULATED := $(STATIC)/qemu-$(FOREIGN_ARCH)
EMULATED_HELD := $(STATIC)/qemu-held-$(FOREIGN_ARCH)

test-emulated: WITH_TOOL = $(call with_static,$(EMULATED),$(EMULATED_HELD))
test-emulated: $(STATIC)/held-$(FOREIGN_ARCH) $(EMULATED)/etcd-defrag $(EMULATED_HELD)/etcd-defrag
	$(PYTEST) -m smoke tests/e2e
