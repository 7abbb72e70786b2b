- flag: '-mem {size}'
  program: mksquashfs *
  source: mksquashfs -help
  untested: no job was run into this

- is: cache
  program: mksquashfs *
  source: mksquashfs -help

- for: too-big
  program: mksquashfs *
  cure: >
    mksquashfs sizes its caches from the node's RAM, and starts a thread for each CPU. Add -mem {budget}, and
    -processors with the job's number of CPUs.
  source: mksquashfs -help
