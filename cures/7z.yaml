- is: cache
  program: 7z?([arz]) [au] *
  source: 7zr --help

- for: too-big
  program: 7z?([arz]) [au] *
  cure: >
    7-Zip takes a multiple of its dictionary for every two threads, and counts the node's CPUs. Try -mmt2, or a lower
    level such as -mx3.
  source: 7zr --help
