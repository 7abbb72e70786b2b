- flag: '-M {number}'
  program: '@(cd-hit|cdhit)?(-est) *'
  unit: M
  source: cd-hit -h
  untested: no job was run into this

- for: own-limit
  fact: cd-hit-limit
  cure: >
    Raise -M, which counts in MB and is 800 by default, to the figure in its message, and leave room for it in --mem.
  source: cd-hit -h
  untested: no job was run into this
