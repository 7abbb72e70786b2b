- is: cache
  program: ['@(cc1|cc1plus|f951|cicc|clang*|lto1) *', '@(rustc|ld|ld.*) *']

- for: too-big
  program: '@(cc1|cc1plus|f951) *'
  cure: >
    One source file takes this much to compile. Compile that file without -g or at -O1, or split it.
  source: the GCC manual, on -g and -O1
  untested: no job was run into this

- for: many-workers
  program: lto1 *
  priority: 1
  cure: >
    These are the parallel jobs of link-time optimisation. Link with -flto={fit}, or build without -flto.
  source: gcc --help=common
  untested: no job was run into this

- for: too-big
  program: ['ld?(.bfd) *', '@(x86_64|aarch64)-*-ld *']
  cure: >
    The linker keeps the symbols and debug information of all its inputs. Link with -Wl,--no-keep-memory, or compile
    without -g.
  source: ld --help
  untested: no job was run into this
