- is: cache
  program: [bedtools @(intersect|coverage) *, bedtools sort *]
  source: bedtools intersect -h

- for: too-big
  program: bedtools @(intersect|coverage) *
  not-program: '* -sorted?( *)'
  cure: >
    bedtools holds all of the -b file in memory. Sort both files (sort -k1,1 -k2,2n) and add -sorted, so that it reads
    them as streams.
  source: bedtools intersect -h

- for: too-big
  program: bedtools sort *
  cure: >
    bedtools sort holds the whole file in memory. sort -k1,1 -k2,2n -S {budget} sorts by chromosome and start too, and
    uses the disk.
  source: bedtools sort -h
