- flag: '-m{number}'
  program: kmc *
  unit: G
  default: 12
  source: kmc
  untested: no job was run into this

- is: cache
  program: kmc *
  source: kmc
  untested: no job was run into this
