# make, make test, make install PREFIX=DIR. docs/development.md and docs/install.md describe the other targets.

PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3

VERSION := $(shell sed -n 's/^.define MEMTRACE_VERSION "\(.*\)"/\1/p' include/memtrace/base.h)

# Only bash expands the tilde in PREFIX=~/.local.
ifneq ($(filter ~/%,$(firstword $(PREFIX))),)
override PREFIX := $(HOME)$(patsubst ~/%,/%,$(PREFIX))
endif

# DEPS=DIR takes zstd, elfutils, libyaml and libunwind from DIR/include and DIR/lib, when building and when running.
ifneq ($(DEPS),)
DEPS_FOLDER := $(shell cd "$(patsubst ~/%,$(HOME)/%,$(DEPS))" && pwd)
DEPS_CPPFLAGS = -isystem "$(DEPS_FOLDER)/include"
DEPS_LDFLAGS = -L"$(DEPS_FOLDER)/lib" -Wl,-rpath,"$(DEPS_FOLDER)/lib"
endif

ZSTD_LIBS ?= $(DEPS_LDFLAGS) -lzstd
DW_LIBS ?= $(DEPS_LDFLAGS) -ldw -lelf
YAML_LIBS ?= $(DEPS_LDFLAGS) -lyaml
# The recorder loads libunwind when it first needs it.
DLOPEN_LIBS ?= -ldl
# The static demangler comes with g++ on Debian, but in a package that few install on Red Hat.
DEMANGLER_LIBS ?= $(if $(filter /%,$(shell $(CC) -print-file-name=libsupc++.a)),-l:libsupc++.a,-l:libstdc++.so.6)
# libiberty has the demangler for Rust's v0 names. It is static, and optional.
RUST_DEMANGLER_LIBS ?= $(addprefix -u rust_demangle_callback ,$(filter /%,$(shell $(CC) -print-file-name=libiberty.a)))

WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wcast-qual \
	-Wundef -Wwrite-strings $(WERROR)
PROJECT_FLAGS = -std=gnu11 -D_GNU_SOURCE -Iinclude -iquote analyze -iquote preload
COMPILE = $(CC) $(PROJECT_FLAGS) $(WARNINGS) $(DEPS_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) -ffunction-sections -fdata-sections \
	-MMD -MP
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections,--build-id

# Skylake and Cascade Lake run a jump slowly if it crosses a 32-byte line, which cost a loop of malloc and free 3%.
PAD_JUMPS = -Wa,-malign-branch-boundary=32,-malign-branch=jcc+fused+jmp+indirect
JUMP_FLAGS := $(shell $(CC) $(PAD_JUMPS) -c -x c /dev/null -o /dev/null 2>/dev/null && echo $(PAD_JUMPS))

# The library must load under any C library, so it uses none of glibc's checking functions. Exceptions and thread
# cancellation unwind through its frames.
HOOK_FLAGS = -DIN_HOOKS -fPIC -fvisibility=hidden -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free \
	-U_FORTIFY_SOURCE -Wp,-U_FORTIFY_SOURCE -fno-stack-protector -fasynchronous-unwind-tables -fno-lto $(JUMP_FLAGS)

sources = $(wildcard $(1)/*.c $(1)/*/*.c $(1)/*/*/*.c)
objects = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(2))
COMMON_OBJECTS = $(call objects,obj,$(wildcard common/*.c))
HOOK_OBJECTS = $(call objects,pic,$(call sources,preload/hooks) $(call sources,preload/interpreters) \
	common/session.c common/scheduler.c common/parse.c)
LAUNCHER_OBJECTS = $(call objects,obj,$(call sources,preload/launcher))
RECORDER_OBJECTS = $(call objects,obj,$(call sources,preload/recorder) $(call sources,preload/interpreters) \
	$(wildcard common/yaml/*.c))
REPORT_OBJECTS = $(call objects,obj,$(call sources,analyze) $(wildcard common/yaml/*.c))

# The build folder has the layout of an installation, so its commands run in place.
PROGRAMS = bin/memtrace bin/memtrace-report lib/memtrace/memtrace-recorder lib/libmemtrace.so

.PHONY: all clean
all: $(addprefix $(BUILD)/,$(PROGRAMS)) $(BUILD)/share/memtrace/cures $(BUILD)/share/memtrace/python/memtrace.py

$(BUILD)/share/memtrace/cures:
	@mkdir -p $(@D)
	ln -sfn "$(CURDIR)/cures" $@

$(BUILD)/share/memtrace/python/memtrace.py: marks/memtrace.py
	install -D -m 644 $< $@

$(BUILD)/dependencies-found:
	@mkdir -p $(@D)
	@sh scripts/check-dependencies $@ compiler $(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $@.c
	@sh scripts/check-dependencies $@ zstd $(CC) $(DEPS_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $@.c $(ZSTD_LIBS)
	@sh scripts/check-dependencies $@ elfutils $(CC) $(DEPS_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $@.c $(DW_LIBS)
	@sh scripts/check-dependencies $@ yaml $(CC) $(DEPS_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $@.c $(YAML_LIBS)
	@sh scripts/check-dependencies $@ demangler $(CC) $(CFLAGS) $(LDFLAGS) $@.c $(DEMANGLER_LIBS)
	@sh scripts/check-dependencies $@ libunwind $(CC) $(DEPS_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $@.c
	@touch $@

$(BUILD)/obj/%.o: %.c Makefile | $(BUILD)/dependencies-found
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/pic/%.o: %.c Makefile | $(BUILD)/dependencies-found
	@mkdir -p $(@D)
	$(COMPILE) $(HOOK_FLAGS) -c $< -o $@

# Each segment and each system call adds to the start of every process. gold knows neither option.
FEW_SEGMENTS = -Wl,-z,noseparate-code,-T,preload/hooks/elf/layout.ld
LAYOUT_FLAGS = $(shell $(LINK) -shared $(FEW_SEGMENTS) -x c /dev/null -o $@ 2>/dev/null && echo $(FEW_SEGMENTS))

# Binding everything at load keeps the dynamic linker, and its large frames, out of the hooks. An old glibc has
# pthread_atfork in the static part of libpthread; naming libc first keeps the shared part out of the job.
$(BUILD)/lib/libmemtrace.so: preload/hooks/elf/versions.map preload/hooks/elf/layout.ld $(HOOK_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,now,-z,defs,-z,nodelete,--hash-style=gnu,--sort-section=name $(LAYOUT_FLAGS) \
		-Wl,--version-script=$< $(HOOK_OBJECTS) -Wl,--no-as-needed -lc -Wl,--as-needed -lpthread -o $@

$(BUILD)/bin/memtrace: $(LAUNCHER_OBJECTS) $(COMMON_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

$(BUILD)/lib/memtrace/memtrace-recorder: $(RECORDER_OBJECTS) $(COMMON_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -Wl,-z,now $^ $(YAML_LIBS) $(ZSTD_LIBS) $(DLOPEN_LIBS) -pthread -lm -o $@

$(BUILD)/bin/memtrace-report: $(REPORT_OBJECTS) $(COMMON_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ $(DW_LIBS) $(YAML_LIBS) $(ZSTD_LIBS) $(DEMANGLER_LIBS) $(RUST_DEMANGLER_LIBS) -lm -o $@

clean:
	rm -rf $(BUILD)

include $(wildcard scripts/*.mk tests/*.mk tests/*/*.mk)
-include $(patsubst %.o,%.d,$(COMMON_OBJECTS) $(HOOK_OBJECTS) $(LAUNCHER_OBJECTS) $(RECORDER_OBJECTS) $(REPORT_OBJECTS))
