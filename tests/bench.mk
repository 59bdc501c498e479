# `make bench` runs every benchmark, alone on a quiet machine. BENCH='sweep plan' picks some,
# BENCH_FLAGS='--live 60 --rounds 5' sizes them, and BENCH_OTHER=path adds a tool that takes the
# flags of ahrtr/etcd-defrag. It builds the newest etcd and etcdctl, unless given ETCD and ETCDCTL.

BENCH_ETCD = $(or $(ETCD),$(SERVERS)/$(NEWEST_ETCD)/etcd)
ETCDCTL ?= build/tools/etcdctl

.PHONY: bench

build/tools/etcdctl: $(wildcard tests/bench/etcdctl/*)
	cd $(<D) && CGO_ENABLED=0 go build -buildvcs=false -trimpath -ldflags='-s -w' \
		-o $(abspath $@) .

# The servers' variables come from a makefile that is read after this one.
bench: all $(if $(filter nodes plan sweep,$(or $(BENCH),plan)),static)
	@$(MAKE) -s $(BENCH_ETCD) $(ETCDCTL) build/tools/haproxy \
		$(if $(filter nodes,$(or $(BENCH),nodes)),$(NODES)/root.built nodes-image)
	@$(WITH_TOOL) ETCD=$(BENCH_ETCD) PYTHONPATH=tests $(PYTHON) -m bench --etcdctl $(ETCDCTL) \
		$(if $(BENCH_OTHER),--other $(BENCH_OTHER)) $(BENCH_FLAGS) $(BENCH)
