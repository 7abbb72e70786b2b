- flag: ['-S {size}', '--buffer-size={size}']
  program: sort *
  unit: K
  switches: bdfghiMnrRsuVz
  default: node
  source: sort --help

- is: cache
  program: sort *
  source: sort --help

- for: too-big
  program: sort *
  cure: >
    sort can use the disk in place of memory. Give it -S {budget}, and with -T a folder that is not in RAM.
  source: sort --help
  untested: no job was run into this
