- is: cache
  program: '?(p)zstd?(mt) *'
  source: man zstd

- for: too-big
  program: '?(p)zstd?(mt) *'
  not-program: '* -@(*([a-zA-Z0-9])d*([a-zA-Z0-9])|-decompress)?( *)'
  cure: >
    zstd takes memory for each -T thread, and far more with --long or at levels near 19 and above. Lower -T, or the
    level.
  source: man zstd

- for: own-limit
  fact: zstd-window
  cure: >
    The file was packed with a larger window than the 128 MiB that zstd accepts by default. Add --long=31 (in Python's
    zstandard, max_window_size=2**31), and allow for the window, up to 2 GiB, in --mem.
  source: https://github.com/indygreg/python-zstandard/issues/157
