# CPython's own tests, plain and traced. On Debian 12 they come with `scripts/setup cpython`.

PYTHONS ?= $(PYTHON)

.PHONY: cpython-tests
cpython-tests: stage
	$(PYTHON) tests/cpython/compare.py "$(abspath $(BUILD))/stage/bin/memtrace" $(PYTHONS)
