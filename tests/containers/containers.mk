# The tests of containers, and with them those whose software takes too long to install for every run.
.PHONY: test-workflows
test-workflows: stage
	scripts/setup test-containers workflows
	MEMTRACE_BUILD="$(abspath $(BUILD))" MEMTRACE_WORKFLOWS=1 $(PYTHON) -m pytest tests/containers $(PYTEST_FLAGS)
