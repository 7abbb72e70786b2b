- for: many-workers
  starter: [python* @(*/|-m )snakemake *, snakemake *]
  cure: >
    Snakemake ran these side by side, and only {fit} at a time fit. Give the rule a mem_mb under resources:, and run
    snakemake --resources mem_mb={budget_mib}, without which it does not count memory.
  source: https://snakemake.readthedocs.io/en/stable/executing/cli.html
