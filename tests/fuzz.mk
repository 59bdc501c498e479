# Every parser of ours under libFuzzer, ASan and UBSan. Needs clang.

FUZZ_SECONDS ?= 4
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))

.PHONY: fuzz $(FUZZERS:%=fuzz-%)

fuzz:
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='$(FUZZ_CFLAGS)' $(FUZZERS:%=fuzz-%)

$(FUZZERS:%=$(BUILD)/fuzz_%): $(BUILD)/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(BUILD)/libdefrag.a
	$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

$(FUZZERS:%=fuzz-%): fuzz-%: $(BUILD)/fuzz_%
	@mkdir -p $(BUILD)/corpus/$*
	@$< -seed=1 -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(BUILD)/ $(BUILD)/corpus/$* \
		$(wildcard tests/fuzz/seeds/$*) >$<.log 2>&1 || { cat $<.log; exit 1; }
	@echo "fuzz $*: $$(tail -n 1 $<.log)"

-include $(FUZZERS:%=$(BUILD)/tests/fuzz/fuzz_%.d)
