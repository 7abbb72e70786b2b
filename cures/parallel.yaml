- for: many-workers
  starter: ['perl* ?(*/)parallel *', parallel *]
  cure: >
    GNU parallel ran these side by side, by default one for each CPU. Try parallel -j {fit}. Its --memfree looks at the
    node, and not at the job's limit.
  source: man parallel
