- flag: '--memory {number}'
  program: plink?([12]*) *
  unit: M
  default: node
  source: plink2 --help memory
  untested: no job was run into this

- for: own-limit
  fact: plink-workspace
  cure: >
    PLINK's workspace was too small for this step. Raise --memory, which counts in MiB, and leave room for it in --mem.
  source: plink2 --help memory
  untested: no job was run into this
