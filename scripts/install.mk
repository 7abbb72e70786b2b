INSTALLED = $(DESTDIR)$(PREFIX)
MODULES = $(INSTALLED)/share/modulefiles/memtrace
MODULE_VERSION = $(shell sed -n 's/^.define MEMTRACE_VERSION "\(.*\)"/\1/p' include/memtrace/base.h)

# Without .version, `module load memtrace` could choose memtrace/auto.
.PHONY: install
install: all
	for file in $(PROGRAMS); do install -D -m 755 $(BUILD)/$$file "$(INSTALLED)/$$file" || exit; done
	install -D -m 644 -t "$(INSTALLED)/share/memtrace/cures" cures/*.yaml
	install -D -m 644 -t "$(INSTALLED)/share/memtrace/python" marks/memtrace.py
	install -D -m 644 -t "$(INSTALLED)/include" marks/memtrace.h
	install -D -m 644 scripts/modulefiles/commands.tcl "$(MODULES)/$(MODULE_VERSION)"
	cat scripts/modulefiles/commands.tcl scripts/modulefiles/auto.tcl >"$(MODULES)/auto"
	printf '#%%Module1.0\nset ModulesVersion %s\n' $(MODULE_VERSION) >"$(MODULES)/.version"
	chmod 644 "$(MODULES)/auto" "$(MODULES)/.version"
	for page in $(notdir $(wildcard scripts/man/*.1)); do \
		install -D -m 644 scripts/man/$$page "$(INSTALLED)/share/man/man1/$$page" || exit; done
	for command in $(if $(wildcard scripts/completion.bash),memtrace memtrace-report); do \
		install -D -m 644 scripts/completion.bash "$(INSTALLED)/share/bash-completion/completions/$$command" || exit; done
