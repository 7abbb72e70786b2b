- is: cache
  program: [bwa *, bwa-mem2* *]
  source: bwa mem
  untested: no job was run into this

- for: too-big
  program: [bwa mem *, bwa-mem2* mem *]
  cure: >
    bwa holds the whole index, and a batch of reads that grows with -t. Fix the batch with -K 10000000. If the index
    files alone are near the limit, only more memory helps.
  source: bwa mem
  untested: no job was run into this

- for: too-big
  program: bwa index *
  not-program: '* -a?( )bwtsw *'
  cure: >
    For a small reference bwa index chooses an algorithm that is fast and takes much memory: -a bwtsw takes less. For a
    large one it already does that, and only more memory helps.
  source: bwa index
  untested: no job was run into this

- for: too-big
  program: bwa-mem2* index *
  cure: >
    bwa-mem2 index needs about 28 times the size of the reference, and has no setting to lower that. Ask for that much
    once, to build the index; mapping needs far less.
  source: https://github.com/bwa-mem2/bwa-mem2/issues/111
  untested: the program was not at hand
