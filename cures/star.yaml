- is: cache
  program: STAR?(long)?(-*) *
  source: https://github.com/alexdobin/STAR/issues/1720
  untested: the program was not at hand

- for: too-big
  program: STAR?(long)?(-*) *
  and-program: '* genomeGenerate*'
  cure: >
    STAR needs about 32 GB to index a human genome, and assumes 31 GB unless it is told. Set --limitGenomeGenerateRAM to
    what the job has, in bytes, and add --genomeSAsparseD 2 for a smaller index.
  source: https://github.com/alexdobin/STAR/issues/266
  untested: the program was not at hand

- for: too-big
  program: STAR?(long)?(-*) *
  not-program: '* genomeGenerate*'
  cure: >
    STAR loads the whole index (the files Genome, SA and SAindex), and sorts BAM output in memory. Ask for more than
    their size, or build a smaller index with --genomeSAsparseD 2.
  source: https://github.com/alexdobin/STAR/issues/1117
  untested: the program was not at hand

- for: own-limit
  fact: star-sort-limit
  cure: >
    Raise --limitBAMsortRAM to the figure in STAR's message, and leave room for it in --mem.
  source: STAR, source/parametersDefault
  untested: the program was not at hand

- for: own-limit
  fact: star-index-limit
  cure: >
    Raise --limitGenomeGenerateRAM to the figure in STAR's message, and --mem with it. For a genome of many scaffolds, a
    lower --genomeChrBinNbits, such as 14, needs far less.
  source: https://github.com/alexdobin/STAR/issues/256
  untested: the program was not at hand
