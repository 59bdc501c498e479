# `make release`: the static file for both architectures, as tars, packages and an image.

RELEASE := build/release
NOTICES := $(STATIC)/notices
SECOND_BUILD := build/again
# Every date in a release is the commit's.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 0)
RELEASE_ENV = SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) VERSION=$(VERSION) STATIC=$(STATIC) \
	RELEASE=$(RELEASE) LC_ALL=C TZ=UTC

.PHONY: release release-notices image test-release check-reproducible

release-notices: $(ARCHITECTURES:%=static-%)
	@$(RM) -r $(RELEASE)
	@$(RELEASE_ENV) .packaging/release/write-notices $(NOTICES) $(ARCHITECTURES)

image: release-notices
	@$(RELEASE_ENV) .packaging/release/build-image $(NOTICES) $(ARCHITECTURES)

release: image
	@git diff --quiet HEAD || echo 'make release: warning: there are uncommitted changes' >&2
	@set -e; for arch in $(ARCHITECTURES); do \
		$(RELEASE_ENV) .packaging/release/build-packages $(NOTICES) $$arch $(NATIVE_ARCH); \
	done
	@$(MAKE) -s dist BUILD=$(RELEASE)
	@cp $(NOTICES)/COMPONENTS $(RELEASE)
	@cd $(RELEASE) && export LC_ALL=C && sha256sum COMPONENTS etcd-defrag* >SHA256SUMS
	@echo "built $(RELEASE)" >&2

test-release: WITH_TOOL = $(WITH_STATIC_FILE)
test-release: static release
	$(PYTEST) tests/release

# Builds the commit again from nothing, in another folder and with another umask. That build is
# kept if it differs.
check-reproducible: release
	$(RM) -r $(SECOND_BUILD)
	umask 077 && git clone --quiet . $(SECOND_BUILD) && $(MAKE) -C $(SECOND_BUILD) release
	diff $(RELEASE)/SHA256SUMS $(SECOND_BUILD)/$(RELEASE)/SHA256SUMS
	$(RM) -r $(SECOND_BUILD)
