# The long forms of tests that `make test` runs briefly. Each prints its figures.

SOAK_SECONDS ?= 1200
LONG_PYTEST = MEMTRACE_BUILD="$(abspath $(BUILD))" $(PYTHON) -m pytest -s

.PHONY: soak kill-rounds
soak: stage
	MEMTRACE_SOAK_SECONDS=$(SOAK_SECONDS) $(LONG_PYTEST) tests/survival/test_soak.py

kill-rounds: stage
	MEMTRACE_ALL_ROUNDS=1 $(LONG_PYTEST) tests/survival/test_sudden_death.py
