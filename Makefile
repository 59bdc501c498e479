VERSION := $(shell sed -En 's/^.define DEFRAG_VERSION_[A-Z]+ //p' lib/include/defrag.h | paste -sd.)
SONAME := libdefrag.so.0

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2
PKG_CONFIG ?= pkg-config

PACKAGES := libcurl libcjson libssl libcrypto yaml-0.1 libprotobuf-c libmicrohttpd
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
# Expanded at first use, so that `make setup all` asks pkg-config after setup has installed it.
PACKAGE_CFLAGS = $(eval PACKAGE_CFLAGS := $$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))$(PACKAGE_CFLAGS)
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lm

CLI_CPPFLAGS = -D_GNU_SOURCE -Ilib/include $(PACKAGE_CFLAGS) $(CPPFLAGS)
LIB_CPPFLAGS = $(CLI_CPPFLAGS) -Ilib -isystem $(BUILD)/gen -DDFG_VERSION='"$(VERSION)"'
ALL_CFLAGS = -std=c11 -pthread -fPIC -fvisibility=hidden -fstack-protector-strong \
	-fstack-clash-protection $(WARNINGS) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(CFLAGS) $(LDFLAGS)

PROTO := $(BUILD)/gen/etcd.pb-c
LIB_SOURCES := $(sort $(wildcard lib/*/*.c))
CLI_SOURCES := $(sort $(wildcard cli/*.c))
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/%.o) $(PROTO).o
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/%.o)

.PHONY: all clean
.DELETE_ON_ERROR:

# `make V=1` shows each command.
ifneq ($(V),1)
.SILENT:
endif

all: $(BUILD)/etcd-defrag $(BUILD)/libdefrag.a $(BUILD)/libdefrag.so

$(BUILD)/etcd-defrag: $(CLI_OBJECTS) $(BUILD)/libdefrag.a
	$(CC) -pie $(ALL_LDFLAGS) -o $@ $^ $(LIBS)
	@echo "built $@" >&2

$(BUILD)/libdefrag.a: $(LIB_OBJECTS)
	$(RM) $@
	$(AR) qcs $@ $^

# Never unloaded, since a thread that waits for DNS may outlive the last call.
$(BUILD)/$(SONAME): lib/libdefrag.map $(LIB_OBJECTS)
	$(CC) -shared -Wl,-soname,$(SONAME),-z,nodelete,--version-script,$<,--no-undefined-version \
		$(ALL_LDFLAGS) -o $@ $(LIB_OBJECTS) $(LIBS)

$(BUILD)/libdefrag.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/cli/%.o: cli/%.c
	@mkdir -p $(@D)
	$(CC) $(CLI_CPPFLAGS) -iquote cli $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/lib/%.o: lib/%.c $(PROTO).h
	@mkdir -p $(@D)
	$(CC) $(LIB_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(PROTO).o: $(PROTO).c
	$(CC) $(LIB_CPPFLAGS) $(ALL_CFLAGS) -c -o $@ $<

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: lib/etcd/%.proto
	@mkdir -p $(@D)
	protoc-c -Ilib/etcd --c_out=$(@D) $<

clean:
	$(RM) -r $(BUILD)

-include $(LIB_OBJECTS:.o=.d) $(CLI_OBJECTS:.o=.d)
include $(wildcard tests/*.mk .packaging/*.mk)
