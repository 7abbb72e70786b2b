$(BUILD)/unit/test_sampler: $(call objects,pic,preload/hooks/track/sampler.c preload/hooks/base/hooks.c)
$(BUILD)/unit/test_live_set: $(call objects,pic,preload/hooks/base/live_set.c preload/hooks/base/hooks.c)
