# All the tests of containers, also those that take too long to install or to run every time.
.PHONY: test-workflows
test-workflows: stage
	scripts/setup test-containers workflows
	MEMTRACE_BUILD="$(abspath $(BUILD))" MEMTRACE_WORKFLOWS=1 $(PYTHON) -m pytest tests/containers $(PYTEST_FLAGS)
