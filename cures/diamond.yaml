- is: cache
  program: diamond *
  source: diamond help
  untested: no job was run into this

- for: too-big
  program: diamond blast[px] *
  cure: >
    DIAMOND takes about six times --block-size in GB, which is 12 GB by default, whatever the job's limit. Set
    --block-size to a sixth of the GB that the job has, or less.
  source: diamond help
  untested: no job was run into this
