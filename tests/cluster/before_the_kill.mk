# --signal and --attach on the real Slurm.
.PHONY: test-before-the-kill
test-slurm: test-before-the-kill
test-before-the-kill: stage
	MEMTRACE_BUILD="$(abspath $(BUILD))" MEMTRACE_SLURM_ALL=1 $(PYTHON) -m pytest tests/cluster/test_before_the_kill.py
