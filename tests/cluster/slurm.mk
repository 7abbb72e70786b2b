# Every scenario on the real Slurm. `make test-slurm REPEATS=100` repeats the kills of a whole step.
.PHONY: test-slurm
test-slurm: stage
	MEMTRACE_BUILD="$(abspath $(BUILD))" MEMTRACE_SLURM_ALL=1 MEMTRACE_SLURM_REPEATS=$(or $(REPEATS),1) \
		$(PYTHON) -m pytest tests/cluster/test_slurm.py tests/cluster/test_site.py $(PYTEST_FLAGS)

# Twenty kills of each kind without a launcher, and how many of them leave a verdict.
.PHONY: test-verdicts
test-verdicts: stage
	MEMTRACE_BUILD="$(abspath $(BUILD))" MEMTRACE_SLURM_ALL=1 MEMTRACE_KILLS=$(or $(REPEATS),20) \
		$(PYTHON) -m pytest -s tests/cluster/test_auto.py tests/cluster/test_site.py -k last_command $(PYTEST_FLAGS)

# The tests on another Debian, with its Slurm, kernel and glibc. One file at a time, as a guest needs the whole machine.
.PHONY: test-debian
test-debian:
	scripts/in-debian $(or $(RELEASE),trixie) env MEMTRACE_SLURM_ALL=1 scripts/test -n0 $(PYTEST_FLAGS)
