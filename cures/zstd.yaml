- is: cache
  program: '?(p)zstd?(mt) *'
  source: man zstd
  untested: no job was run into this

- for: too-big
  program: '?(p)zstd?(mt) *'
  not-program: '* -@(*([a-zA-Z0-9])d*([a-zA-Z0-9])|-decompress)?( *)'
  cure: >
    zstd takes memory for each -T thread, and far more with --long or at levels near 19 and above. Lower -T, or the
    level.
  source: man zstd
  untested: no job was run into this
