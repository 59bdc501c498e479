# `make static [ARCH=arm64]`: one file that needs nothing from the host. Needs Debian 12.
#
# Debian's packages are fetched once, into build/static. Remove that folder to take their updates.

ARCHITECTURES := amd64 arm64
NATIVE_ARCH := $(if $(filter aarch64,$(shell uname -m)),arm64,amd64)
FOREIGN_ARCH := $(filter-out $(NATIVE_ARCH),$(ARCHITECTURES))
ARCH := $(NATIVE_ARCH)

STATIC := build/static
DEBIAN := $(STATIC)/debian
COMPILED_LIBRARIES := $(shell awk '$$1 == "source" { print $$2 }' .packaging/static/components)

CPU_amd64 := x86_64
CPU_arm64 := aarch64
ARCH_CFLAGS_amd64 := -fcf-protection
ARCH_CFLAGS_arm64 := -mbranch-protection=standard
ARCH_LDFLAGS_amd64 := -Wl,-z,pack-relative-relocs

# Each of these takes an architecture. Both are built alike, against a sysroot of their own, so
# that the libraries installed on this machine play no part.
triplet = $(CPU_$(1))-linux-gnu
sysroot = $(CURDIR)/$(STATIC)/sysroot-$(1)
static_cflags = -O2 -D_FORTIFY_SOURCE=2 -fPIE -fstack-protector-strong -fstack-clash-protection \
	$(ARCH_CFLAGS_$(1)) -ffunction-sections -fdata-sections -ffile-prefix-map=$(CURDIR)=. \
	--sysroot=$(sysroot) -B$(sysroot)/usr/lib/$(triplet) \
	-isystem $(sysroot)/usr/include/$(triplet) -isystem $(sysroot)/usr/include
static_tools = CC=$(triplet)-gcc AR=$(triplet)-ar CPPFLAGS= CFLAGS='$(static_cflags)'
static_objects = $(STATIC)/$(1)/standalone.o $(STATIC)/$(1)/zones.o
static_ldflags = -static-pie -s -Wl,--gc-sections,--wrap=dlopen $(ARCH_LDFLAGS_$(1)) \
	$(static_objects)
static_pkg_config = PKG_CONFIG_PATH= PKG_CONFIG_SYSROOT_DIR=$(sysroot) \
	PKG_CONFIG_LIBDIR=$(sysroot)/usr/lib/pkgconfig:$(sysroot)/usr/lib/$(triplet)/pkgconfig

# Builds the file for architecture $(1) in folder $(2), with any further linker arguments $(3).
make_static = $(MAKE) --no-print-directory $(2)/etcd-defrag BUILD=$(2) $(static_tools) \
	LDFLAGS='$(static_ldflags) -Wl,-Map=$(2)/link.map $(3)' \
	PKG_CONFIG='env $(static_pkg_config) pkg-config --static'

.PHONY: setup-static static static-amd64 static-arm64

ifneq ($(filter setup-static,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

setup-static:
	@.ci/setup cmake patch xz-utils gcc-$(subst _,-,$(call triplet,$(FOREIGN_ARCH))) \
		qemu-user buildah rpm

static-%:
	$(error ARCH is '$*', and must be one of: $(ARCHITECTURES))

static: static-$(ARCH)
ifeq ($(ARCH),$(NATIVE_ARCH))
	@ln -f $(STATIC)/$(ARCH)/etcd-defrag $(STATIC)/etcd-defrag
endif

$(DEBIAN)/fetched: .packaging/static/components .packaging/static/fetch
	@echo "fetching Debian's sources" >&2
	@.packaging/static/fetch $(@D)
	@touch $@

$(DEBIAN)/zones.c: .packaging/static/embed-zones $(DEBIAN)/fetched
	@$< $(DEBIAN)/usr/share/zoneinfo/tzdata.zi >$@

define static_rules
$(STATIC)/sysroot-$(1)/fetched: $(DEBIAN)/fetched .packaging/static/build-library \
		.packaging/static/static.mk
	@command -v $(triplet)-gcc >/dev/null && command -v cmake >/dev/null || \
		{ echo 'make static needs $(triplet)-gcc and cmake: run `make setup-static`' >&2; exit 1; }
	@echo "fetching Debian's libraries for $(1)" >&2
	@.packaging/static/fetch $$(@D) $(1)
	@$(RM) -r $(STATIC)/$(1)
	@touch $$@

$(STATIC)/sysroot-$(1)/%.built: $(STATIC)/sysroot-$(1)/fetched
	@echo "building $$* for $(1)" >&2
	+@$(static_tools) $(static_pkg_config) LDFLAGS=-static-pie TRIPLET=$(triplet) \
		.packaging/static/build-library $$* $(DEBIAN) $$(@D)
	@touch $$@

$(STATIC)/$(1)/standalone.o: .packaging/static/standalone.c
$(STATIC)/$(1)/zones.o: $(DEBIAN)/zones.c
$(static_objects): $(STATIC)/sysroot-$(1)/fetched
	@mkdir -p $$(@D)
	@$(triplet)-gcc $(WARNINGS) $(static_cflags) -c -o $$@ $$(filter %.c,$$^)
	@$(RM) $$(@D)/etcd-defrag

static-$(1): $(static_objects) $(COMPILED_LIBRARIES:%=$(STATIC)/sysroot-$(1)/%.built)
	+@$$(call make_static,$(1),$(STATIC)/$(1))
endef
$(foreach arch,$(ARCHITECTURES),$(eval $(call static_rules,$(arch))))
