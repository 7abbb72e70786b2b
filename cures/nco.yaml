- for: too-big
  program: ncwa *
  cure: >
    ncwa holds whole variables, and copies of them. For a mean over time use ncra, which reads one record at a time
    (ncks --mk_rec_dmn time makes time the record dimension). Otherwise take a part at a time with -d.
  source: https://github.com/nco/nco/issues/202
