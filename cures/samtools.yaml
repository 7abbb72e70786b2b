- flag: '-m {size}'
  program: samtools sort *
  times: ['-@', '--threads']
  default: 768M
  source: man samtools-sort

- is: cache
  program: samtools sort *
  source: man samtools-sort

- for: too-big
  program: samtools sort *
  cure: >
    samtools sort takes -m for each of its -@ threads, and a little more. Keep their product under {budget}; it then
    writes more temporary files.
  source: man samtools-sort
  untested: no job was run into this

- for: [too-big, unclear-growth]
  program: '@(sam|bcf)tools mpileup *'
  cure: >
    mpileup holds every read that covers a position, for each input file. Lower --max-depth, or give it fewer files at a
    time.
  source: samtools mpileup
  untested: no job was run into this
