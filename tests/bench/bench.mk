# make bench [BENCH='overhead recorder']: docs/performance.md describes the parts.

$(BUILD)/bench/%: tests/bench/workloads/%.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -pthread -D_GNU_SOURCE $< -o $@

$(BUILD)/bench/stretch: $(BUILD)/obj/tests/bench/stretch.o $(REPORT_OBJECTS) $(COMMON_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $< $(filter %/reader.o %/intern.o,$^) $(COMMON_OBJECTS) $(ZSTD_LIBS) -o $@

.PHONY: bench
bench: stage $(patsubst tests/bench/workloads/%.c,$(BUILD)/bench/%,$(wildcard tests/bench/workloads/*.c)) $(BUILD)/bench/stretch
	scripts/setup test bench
	MEMTRACE_BUILD="$(abspath $(BUILD))" PYTHONPATH=tests $(PYTHON) -m bench.main $(BENCH)
