# Every version of R, Julia and Java.
.PHONY: test-runtimes
test-runtimes: stage
	scripts/setup runtimes
	MEMTRACE_BUILD="$(abspath $(BUILD))" $(PYTHON) -m pytest tests/runtimes $(PYTEST_FLAGS)

# A part of R's and of Julia's own tests, plain and traced.
.PHONY: runtime-suites
runtime-suites: stage
	MEMTRACE_BUILD="$(abspath $(BUILD))" MEMTRACE_SUITES=1 $(PYTHON) -m pytest -s tests/runtimes/test_own_suites.py $(PYTEST_FLAGS)
