# `make soak` runs several runners against real clusters under random faults, and judges the result
# from the servers alone. It ends after SOAK_ROUNDS, and starts no round after SOAK_SECONDS.
# It builds the newest etcd, unless given ETCD. A seed fixes the faults, but not how they interleave
# with the runners.

SOAK_SEED ?= 1
SOAK_ROUNDS ?= 40
SOAK_SECONDS ?= 600
SOAK_ETCD = $(or $(ETCD),$(SERVERS)/$(NEWEST_ETCD)/etcd)

.PHONY: soak

# The servers' variables come from a makefile that is read after this one.
soak: all
	@$(MAKE) -s $(SOAK_ETCD)
	@$(WITH_TOOL) ETCD=$(SOAK_ETCD) PYTHONPATH=tests $(PYTHON) -m soak --seed $(SOAK_SEED) \
		--rounds $(SOAK_ROUNDS) --seconds $(SOAK_SECONDS) --evidence $(BUILD)/soak
