# Tarballs of the source and of a portable build, and the build for aarch64. docs/install.md describes them.

SOURCE_FILES = $(wildcard .ci .clang-format .clang-tidy .gitignore LICENSE Makefile *.md analyze common cures docs \
	examples include marks preload pyproject.toml scripts tests)

.PHONY: dist binary-dist test-aarch64 test-install
dist:
	@mkdir -p $(BUILD)
	tar --owner=0 --group=0 --numeric-owner --mode=go=rX --exclude=__pycache__ \
		--transform='s,^,memtrace-$(VERSION)/,S' -czf $(BUILD)/memtrace-$(VERSION).tar.gz $(SOURCE_FILES)

binary-dist:
	+scripts/binary-dist $(BUILD) $(VERSION)

test-aarch64: stage
	+scripts/test-aarch64 $(BUILD)

# CI leaves out the ways of building that take a whole further compilation each.
test-install:
	scripts/setup build test install
	MEMTRACE_EVERY_BUILD=1 $(MAKE) test PYTEST_FLAGS="tests/install $(PYTEST_FLAGS)"
