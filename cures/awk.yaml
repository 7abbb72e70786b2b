- for: [too-big, steady-growth, unclear-growth]
  program: '?([gmn])awk *\[*\]++*'
  cure: >
    awk keeps every distinct key of its arrays. To count or drop repeated lines, use sort -S {budget} with -u, or before
    uniq -c: sort can use the disk.
  source: sort --help
