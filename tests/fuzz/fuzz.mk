# libFuzzer targets under AddressSanitizer and UndefinedBehaviorSanitizer. `make fuzz` runs each for FUZZ_SECONDS, and
# keeps its corpus and any input that fails in $(BUILD)/fuzz.

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_TARGETS = $(patsubst tests/fuzz/fuzz_%.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/fuzz_*.c))
SANITIZED_OBJECTS = $(patsubst $(BUILD)/obj/%,$(BUILD)/sanitized/%,$(TESTED_OBJECTS))

$(BUILD)/sanitized/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(FUZZ_CC) $(PROJECT_FLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -O1 -gline-tables-only -MMD -MP \
		-c $< -o $@

$(BUILD)/sanitized/libtested.a: $(SANITIZED_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(FUZZ_TARGETS): | $(BUILD)/share/memtrace/cures
$(BUILD)/fuzz/trace: $(BUILD)/sanitized/tests/fuzz/mutate_records.o $(BUILD)/obj/page_source.o
$(BUILD)/fuzz/ring: $(BUILD)/sanitized/tests/fuzz/checked_trace.o
$(BUILD)/fuzz/ring: WRAP = -Wl,--wrap=trace_write,--wrap=trace_write_numbers,--wrap=trace_note,--wrap=trace_note_capacity

$(FUZZ_TARGETS): $(BUILD)/fuzz/%: $(BUILD)/sanitized/tests/fuzz/fuzz_%.o $(BUILD)/sanitized/libtested.a
	@mkdir -p $(@D)
	$(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer $(WRAP) $(filter %.o,$^) $(BUILD)/sanitized/libtested.a \
		$(DW_LIBS) $(YAML_LIBS) $(ZSTD_LIBS) $(DEMANGLER_LIBS) -o $@

.PHONY: fuzz fuzz-targets
fuzz-targets: $(FUZZ_TARGETS)

fuzz: fuzz-targets
	MEMTRACE_FUZZ_SECONDS=$(FUZZ_SECONDS) MEMTRACE_BUILD="$(abspath $(BUILD))" $(PYTHON) -m pytest -s tests/fuzz $(PYTEST_FLAGS)

-include $(SANITIZED_OBJECTS:.o=.d) $(wildcard $(BUILD)/sanitized/tests/fuzz/*.d)

unit-tests: $(BUILD)/every_damage
$(BUILD)/every_damage: $(BUILD)/obj/tests/fuzz/every_damage.o $(BUILD)/libtested.a
	$(LINK) $^ $(DW_LIBS) $(YAML_LIBS) $(ZSTD_LIBS) $(DEMANGLER_LIBS) -pthread -lm -o $@

.PHONY: every-damage
every-damage: $(BUILD)/every_damage
	MEMTRACE_ALL_ROUNDS=1 $(LONG_PYTEST) tests/fuzz/test_every_damage.py
