- is: cache
  program: '@(xz|lzma) *'
  source: man xz

- for: too-big
  program: '@(xz|lzma) *'
  not-program: '* -@(*([a-zA-Z0-9])d*([a-zA-Z0-9])|-decompress)?( *)'
  cure: >
    xz takes memory for each -T thread, and much more at high levels such as -9. Add
    --memlimit-compress={budget_mib}MiB: it then uses fewer threads, or a smaller dictionary.
  source: man xz

- for: own-limit
  fact: xz-memory-limit
  cure: >
    Raise --memlimit, which XZ_DEFAULTS or XZ_OPT may have set, and leave room for it in --mem.
  source: man xz
