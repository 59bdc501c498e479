# Set-up, the demo, the suites that use real servers, and the linters.

# Debian's own, because another python3 on the PATH would not see Debian's modules.
PYTHON ?= /usr/bin/python3
# The tests mostly wait for servers, so it pays to have more workers than cores.
TEST_JOBS ?= 5
# For example PYTEST_FLAGS='-k nospace -x'.
PYTEST_FLAGS ?=

SERVERS := build/servers
ETCD_VERSIONS := $(sort $(notdir $(wildcard tests/servers/*)))
NEWEST_ETCD := $(lastword $(ETCD_VERSIONS))
OLDER_ETCDS := $(filter-out $(NEWEST_ETCD),$(ETCD_VERSIONS))

# kube comes first: most of it shares one API server and one worker, and so takes longest.
SUITES := $(wildcard tests/kube tests/compat tests/ops tests/e2e)
WITH_TOOL = DEFRAG_BIN=$(abspath $(BUILD)/etcd-defrag) PYTHONDONTWRITEBYTECODE=1
PYTEST = $(WITH_TOOL) $(PYTHON) -m pytest -n $(TEST_JOBS) --dist loadgroup $(PYTEST_FLAGS)

.PHONY: setup demo test test-servers test-versions lint lint-format lint-scripts lint-man lint-shape

# Nothing may be built before its compiler has been installed.
ifneq ($(filter setup,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

setup:
	@.ci/setup

demo: $(BUILD)/etcd-defrag
	@$(WITH_TOOL) $(PYTHON) tests/demo.py

# ETCD=path picks the server. The default is Debian's, which setup unpacks.
test: all test-unit
	$(PYTEST) $(SUITES)

$(SERVERS)/%/etcd: tests/servers/%/go.mod tests/servers/%/go.sum tests/servers/%/main.go
	cd $(<D) && CGO_ENABLED=0 go build -buildvcs=false -gcflags=all=-dwarf=false \
		-ldflags='-s -w' -o $(abspath $@) .

# Installing these packages would start a service.
# haproxy needs liblua5.3-0 and libopentracing-c-wrapper0.
build/tools/haproxy build/tools/prometheus:
	mkdir -p $(@D)
	cd $(@D) && apt-get -qq -o APT::Sandbox::User="$$(id -un)" download $(@F) && \
		dpkg-deb --fsys-tarfile $(@F)_*.deb | \
		tar -x --strip-components=3 --wildcards './usr/*bin/$(@F)' && $(RM) $(@F)_*.deb

build/tools/etcdutl: $(wildcard tests/tools/etcdutl/*)
	cd $(<D) && CGO_ENABLED=0 go build -buildvcs=false -gcflags=all=-dwarf=false \
		-ldflags='-s -w' -o $(abspath $@) go.etcd.io/etcd/etcdutl/v3

test-servers: $(ETCD_VERSIONS:%=$(SERVERS)/%/etcd) $(addprefix build/tools/,etcdutl haproxy prometheus)

# The newest etcd runs everything, and the etcd suite on both transports. The others run the
# cases that depend on the release; `make test ETCD=build/servers/3.5/etcd` runs the rest.
# GRPC_CASES=smoke shortens the second pass.
test-versions: all test-servers
	ETCD=$(SERVERS)/$(NEWEST_ETCD)/etcd E2E_TRANSPORT=gateway $(PYTEST) $(SUITES)
	ETCD=$(SERVERS)/$(NEWEST_ETCD)/etcd E2E_TRANSPORT=grpc $(PYTEST) \
		-m 'not one_transport$(if $(GRPC_CASES), and $(GRPC_CASES))' tests/e2e
	set -e; for version in $(OLDER_ETCDS); do \
		ETCD=$(SERVERS)/$$version/etcd $(PYTEST) -m smoke tests/e2e; \
	done

SOURCE_FOLDERS := $(wildcard cli lib tests examples .ci .packaging)
C_FILES = $(shell find $(SOURCE_FOLDERS) -name '*.[ch]')
SHELL_SCRIPTS = $(shell grep -rlE '^.!/(usr/)?bin/(env )?(ba)?sh$$' $(SOURCE_FOLDERS))
TIDY_TARGETS := $(addprefix tidy/,$(LIB_SOURCES) $(CLI_SOURCES) $(wildcard examples/*/*.c))

lint: lint-format lint-scripts lint-man lint-shape $(TIDY_TARGETS)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-scripts:
	$(PYTHON) -m flake8 $(SOURCE_FOLDERS)
	shellcheck $(SHELL_SCRIPTS)

lint-man:
	mandoc -Tlint -Wwarning man/*.[1-9]

lint-shape: all
	$(PYTHON) tests/shape.py $(BUILD)

# One target for each file, so that `make -j lint` uses every core.
.PHONY: $(TIDY_TARGETS)
$(TIDY_TARGETS): tidy/%: $(PROTO).h
	@clang-tidy --quiet --warnings-as-errors='*' $* -- -std=c11 -fno-caret-diagnostics \
		$(LIB_CPPFLAGS) -iquote cli $(WARNINGS)
