# CI tests the oldest, the newest and one free-threaded Python. This tests every version, with pandas and torch too.
.PHONY: test-pythons
test-pythons:
	scripts/setup build test pythons
	MEMTRACE_PYTHONS="all:$$MEMTRACE_PYTHONS" $(MAKE) test PYTEST_FLAGS="tests/python $(PYTEST_FLAGS)"
