- for: many-workers
  starter: cargo *
  cure: >
    cargo runs one job for each CPU unless it is told otherwise. Try cargo -j {fit}.
  source: cargo build --help
  untested: no job was run into this
