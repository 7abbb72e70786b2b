- is: cache
  program: [hisat2-@(align|build)-* *]
  source: hisat2 --help
  untested: no job was run into this

- for: too-big
  program: hisat2-build-* *--@(ss|exon|snp)[ =]*
  cure: >
    With --ss, --exon or --snp, hisat2-build makes a graph, which takes about 200 GB for a human genome. Build without
    them, and give the splice sites to hisat2 with --known-splicesite-infile.
  source: https://github.com/DaehwanKimLab/hisat2/issues/162
  untested: no job was run into this

- for: many-workers
  program: hisat2-align-* *
  not-program: '* --mm *'
  priority: 1
  cure: >
    Each hisat2 loads its own copy of the index. Add --mm so that they share one, or run one hisat2 with -p threads.
  source: hisat2 --help
  untested: no job was run into this
