- is: cache
  program: spades-@(core|hammer|ionhammer) *
  source: https://github.com/ablab/spades/issues/19
  untested: the program was not at hand

- for: too-big
  program: spades-@(core|hammer|ionhammer) *
  cure: >
    The memory that SPAdes needs follows the number of distinct k-mers, and -m only makes it stop. Trim the reads by
    quality, and subsample or normalise deep coverage, or ask for more memory.
  source: https://github.com/ablab/spades/issues/572
  untested: the program was not at hand
