$(BUILD)/unit/test_sampler: $(BUILD)/pic/preload/hooks/sampler.o
