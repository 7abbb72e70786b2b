- flag: ['-m {size}', '--max-mem {size}']
  program: bcftools sort *
  default: 768M
  source: bcftools sort --help

- is: cache
  program: bcftools @(sort|merge) *
  source: man bcftools

- for: too-big
  program: bcftools sort *
  cure: >
    The --max-mem of bcftools sort is approximate, and it can take more. Try --max-mem {budget} or less; it then writes
    more temporary files.
  source: man bcftools
  untested: no job was run into this

- for: too-big
  program: bcftools merge *
  cure: >
    bcftools merge holds the header, the index and a record of every input at once. Merge a few hundred files at a time,
    and then merge the results.
  source: man bcftools
  untested: no job was run into this
