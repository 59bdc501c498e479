# `make setup-nodes test-nodes`, as root: our image on a real kubeadm control plane, whose nodes are
# namespaces. NODE_CASES=short is the part for CI. NODE_COUNT=3 gives three nodes, of 1.5 GiB each.

NODES := build/nodes
NODE_COUNT ?= 1
NODE_ETCD = $(or $(ETCD),$(SERVERS)/$(NEWEST_ETCD)/etcd)

.PHONY: setup-nodes nodes-image test-nodes

ifneq ($(filter setup-nodes,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

setup-nodes: setup-static
	@.ci/setup debootstrap

$(NODES)/root.built: tests/nodes/build-root
	@echo "building the nodes' root file system" >&2
	@$< $(NODES)/root
	@touch $@

nodes-image:
	@$(MAKE) -s image ARCHITECTURES=$(NATIVE_ARCH) RELEASE=$(NODES)/image NOTICES=$(NODES)/notices

# The servers' variables come from a makefile that is read after this one.
test-nodes: $(NODES)/root.built nodes-image build/tools/haproxy
	@$(MAKE) -s $(NODE_ETCD)
	ETCD=$(NODE_ETCD) NODE_COUNT=$(NODE_COUNT) PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest \
		$(if $(NODE_CASES),-m '$(NODE_CASES)') $(PYTEST_FLAGS) tests/nodes
