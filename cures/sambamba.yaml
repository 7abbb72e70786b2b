- flag: ['-m {size}', '--memory-limit={size}']
  program: sambamba* sort *
  default: 2GB
  source: sambamba sort --help
  untested: no job was run into this
