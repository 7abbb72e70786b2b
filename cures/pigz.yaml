- is: cache
  program: pigz *
  source: pigz --help

- for: too-big
  program: pigz *
  cure: >
    pigz holds several blocks of size -b for each thread, and starts one thread for each of the node's CPUs. Lower -p,
    or -b.
  source: pigz --help
