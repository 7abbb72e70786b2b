# Every version of R, Julia and Java; and Node, Go and Java on the real Slurm.
.PHONY: test-runtimes
test-runtimes: stage
	scripts/setup runtimes
	MEMTRACE_BUILD="$(abspath $(BUILD))" MEMTRACE_SLURM_ALL=1 \
		$(PYTHON) -m pytest tests/runtimes tests/cluster/test_collectors.py $(PYTEST_FLAGS)

# A part of R's and of Julia's own tests, plain and traced.
.PHONY: runtime-suites
runtime-suites: stage
	MEMTRACE_BUILD="$(abspath $(BUILD))" MEMTRACE_SUITES=1 $(PYTHON) -m pytest -s tests/runtimes/test_own_suites.py $(PYTEST_FLAGS)
