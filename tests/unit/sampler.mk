$(BUILD)/unit/test_sampler: $(call objects,pic,preload/hooks/track/sampler.c preload/hooks/base/hooks.c)
