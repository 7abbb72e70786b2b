- is: cache
  program: mmseqs* *
  source: mmseqs search --help
  untested: the program was not at hand

- for: too-big
  program: mmseqs* @(prefilter|kmermatcher|indexdb|*search|*cluster|*linclust|*taxonomy) *
  cure: >
    MMseqs2 splits its work to fit all of the node's memory unless it is told otherwise. Add --split-memory-limit
    {budget}.
  source: mmseqs search --help
  untested: the program was not at hand
