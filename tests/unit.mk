# The tests that need no server: cmocka tables and the simulation.

SIM_SEEDS ?= 10000
SIM_LONG_SEEDS ?= 1000000

UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
SIM_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/sim/*.c))
SIM := $(BUILD)/tests/sim/sim

.PHONY: test-unit test-sim test-sim-long test-mutations

$(BUILD)/tests/%.o: tests/%.c $(PROTO).h
	@mkdir -p $(@D)
	$(CC) $(LIB_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(UNIT_PROGRAMS): %: %.o $(BUILD)/libdefrag.a
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/tests/unit/test_probe: ALL_LDFLAGS += -Wl,--wrap=calloc

$(SIM): $(SIM_OBJECTS) $(BUILD)/libdefrag.a
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

test-unit: $(UNIT_PROGRAMS) test-sim
	@set -e; for program in $(UNIT_PROGRAMS); do $$program; done

# `build/tests/sim/sim --trace SEED` replays one seed.
test-sim: $(SIM)
	$(SIM) $(SIM_SEEDS)

# Seeds that no earlier run has tried. It prints the first, and a failure prints its own.
test-sim-long: $(SIM)
	$(SIM) $(SIM_LONG_SEEDS) $$(date +%s)000000

# Takes the safety rules out one at a time, and expects the simulation to notice each.
test-mutations: $(SIM)
	$(PYTHON) tests/sim/mutate.py $(BUILD)/mutant $(SIM_SEEDS) -- $(CC) $(LIB_CPPFLAGS) -std=c11 \
		$(ALL_LDFLAGS) -O0 -w -- $(SIM_OBJECTS) $(BUILD)/libdefrag.a $(LIBS)

-include $(UNIT_PROGRAMS:=.d) $(SIM_OBJECTS:.o=.d)
