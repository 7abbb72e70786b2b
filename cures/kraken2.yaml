- is: cache
  program: classify -H *
  source: kraken2 --help
  untested: no job was run into this

- for: too-big
  program: classify -H *
  not-program: '* -M?( *)'
  cure: >
    Kraken 2 loads all of the database's hash.k2d. Ask for more than that file's size, or add --memory-mapping, which
    reads it from disk and can be far slower.
  source: kraken2 --help
  untested: no job was run into this

- for: too-big
  program: build_db *
  command: '*kraken2*'
  cure: >
    Kraken 2 builds its whole hash table in memory. kraken2-build --max-db-size, in bytes, caps it, at some cost in
    sensitivity.
  source: kraken2-build --help
  untested: no job was run into this
