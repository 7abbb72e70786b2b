- is: cache
  program: [bowtie2-@(align|build)-* *]
  source: bowtie2 --help
  untested: no job was run into this

- for: too-big
  program: bowtie2-build-* *
  cure: >
    bowtie2-build fits itself to what malloc grants, which is not the job's limit. Try --noauto --packed --bmaxdivn 16,
    with fewer --threads: slower, and smaller.
  source: bowtie2-build --help
  untested: no job was run into this

- for: many-workers
  program: bowtie2-align-* *
  not-program: '* --mm *'
  priority: 1
  cure: >
    Each bowtie2 loads its own copy of the index. Add --mm so that they share one, or run one bowtie2 with -p threads.
  source: bowtie2 --help
  untested: no job was run into this
