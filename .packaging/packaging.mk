# Installing, the source archive, the Debian package, and the checks on all three.

BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
BASH_COMPLETIONS ?= $(DATADIR)/bash-completion/completions
ZSH_COMPLETIONS ?= $(DATADIR)/zsh/site-functions
FISH_COMPLETIONS ?= $(DATADIR)/fish/vendor_completions.d
INSTALL ?= install
LDCONFIG ?= ldconfig

MAN_PAGES := $(wildcard man/*.[1-9])
PC_FILE = $(LIBDIR)/pkgconfig/libdefrag.pc
PROMTOOL := build/tools/promtool

.PHONY: install uninstall dist deb check-packaging

# Calls $(1) with the mode, the source and the destination of each file, so that uninstall cannot
# fall out of step with install.
define each_installed_file
$(call $(1),755,$(BUILD)/etcd-defrag,$(BINDIR)/etcd-defrag)
$(call $(1),644,$(BUILD)/libdefrag.a,$(LIBDIR)/libdefrag.a)
$(call $(1),755,$(BUILD)/$(SONAME),$(LIBDIR)/$(SONAME))
$(call $(1),644,lib/include/defrag.h,$(INCLUDEDIR)/defrag.h)
$(call $(1),644,$(BUILD)/completion.bash,$(BASH_COMPLETIONS)/etcd-defrag)
$(call $(1),644,$(BUILD)/completion.zsh,$(ZSH_COMPLETIONS)/_etcd-defrag)
$(call $(1),644,$(BUILD)/completion.fish,$(FISH_COMPLETIONS)/etcd-defrag.fish)
$(foreach page,$(MAN_PAGES),
$(call $(1),644,$(page),$(MANDIR)/man$(subst .,,$(suffix $(page)))/$(notdir $(page))))
endef
install_file = $(INSTALL) -D -m $(1) $(2) "$(DESTDIR)$(3)"
remove_file = $(RM) "$(DESTDIR)$(3)"
# Only root can, and a staged tree is not the system's.
refresh_loader = if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then $(LDCONFIG); fi

$(BUILD)/completion.%: $(BUILD)/etcd-defrag
	$< completion $* >$@

install: all $(addprefix $(BUILD)/completion.,bash zsh fish)
	$(call each_installed_file,install_file)
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libdefrag.so"
	$(call install_file,644,.packaging/libdefrag.pc.in,$(PC_FILE))
	sed -i -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' \
		-e 's|@VERSION@|$(VERSION)|' -e 's|@LIBS@|$(strip $(LIBS))|' "$(DESTDIR)$(PC_FILE)"
	@$(refresh_loader)

uninstall:
	$(call each_installed_file,remove_file)
	$(RM) "$(DESTDIR)$(LIBDIR)/libdefrag.so" "$(DESTDIR)$(PC_FILE)"
	@$(refresh_loader)

# Of the last commit, so that nothing else lying in the checkout gets out.
dist:
	@mkdir -p $(BUILD)
	git archive --prefix=etcd-defrag-$(VERSION)/ -o $(BUILD)/etcd-defrag-$(VERSION).tar.gz HEAD

deb: all
	MAKE='$(MAKE)' .packaging/build-deb $(BUILD) $(VERSION)

# Installing Debian's package would start a Prometheus. Newer releases have a package of its own.
$(PROMTOOL):
	$(RM) -r $@.unpacked
	mkdir -p $@.unpacked
	cd $@.unpacked && apt-get -qq -o APT::Sandbox::User="$$(id -un)" download \
		"$$(apt-cache pkgnames promtool | grep -x promtool || echo prometheus)" && \
		dpkg-deb --extract ./*.deb .
	mv $@.unpacked/usr/bin/promtool $@
	$(RM) -r $@.unpacked

check-packaging: all $(PROMTOOL)
	MAKE='$(MAKE)' CC='$(CC)' CXX='$(CXX)' .packaging/check $(BUILD) $(PROMTOOL)

include .packaging/static/static.mk .packaging/static/test.mk .packaging/release/release.mk
