# The end-to-end tests use an installed copy. pytest also runs the cmocka programs, so that one line counts all tests.

STAGE = $(abspath $(BUILD))/stage
UNIT_TESTS = $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
TESTED_OBJECTS = $(sort $(filter-out %/main.o,$(COMMON_OBJECTS) $(RECORDER_OBJECTS) $(REPORT_OBJECTS)))

$(BUILD)/libtested.a: $(TESTED_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

# A test of hook code names the objects that it needs as further prerequisites.
$(UNIT_TESTS): $(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/libtested.a
	@mkdir -p $(@D)
	$(LINK) $(filter %.o,$^) $(BUILD)/libtested.a -lcmocka $(DW_LIBS) $(YAML_LIBS) $(ZSTD_LIBS) $(DEMANGLER_LIBS) $(RUST_DEMANGLER_LIBS) -pthread -ldl -lm -o $@

.PHONY: stage test unit-tests
unit-tests: $(UNIT_TESTS)

stage: all
	rm -rf "$(STAGE)"
	$(MAKE) install PREFIX="$(STAGE)" DESTDIR=

test: stage unit-tests
	MEMTRACE_BUILD="$(abspath $(BUILD))" $(PYTHON) -m pytest $(PYTEST_FLAGS)

-include $(wildcard $(BUILD)/obj/tests/*/*.d)
