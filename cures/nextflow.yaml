- for: many-workers
  starter: java *nextflow*
  cure: >
    Nextflow's local executor ran these side by side. Set maxForks {fit} for that process, or give it a memory directive
    and set executor.memory to what the job has.
  source: https://docs.seqera.io/nextflow/reference/config
  untested: the program was not at hand
