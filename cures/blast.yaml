- is: cache
  program: '@(blastn|blastp|blastx|tblastn|tblastx) *'
  source: blastn -help
  untested: no job was run into this

- for: too-big
  program: '@(blastn|blastp|blastx|tblastn|tblastx) *'
  not-program: '* -subject *'
  cure: >
    BLAST keeps the hits of a batch of queries in each thread, and long or repetitive queries have many. Split the query
    file, and lower -num_threads or -evalue.
  source: blastn -help
  untested: no job was run into this

- for: too-big
  program: '@(blastn|blastp|blastx|tblastn|tblastx) *'
  and-program: '* -subject *'
  cure: >
    With -subject, BLAST holds all those sequences in memory. Run makeblastdb on them once, and search with -db, which
    is read from disk.
  source: blastn -help
  untested: no job was run into this
