- is: cache
  program: git pack-objects *
  source: man git-config

- for: too-big
  program: git pack-objects *
  cure: >
    git packs with a thread for each CPU, and each keeps a window of whole objects with no bound. Run it as git -c
    pack.threads=1 -c pack.windowMemory={budget}, or less.
  source: man git-config
