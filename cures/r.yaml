- for: many-workers
  program: [R *, Rscript *]
  starter: [R *, Rscript *]
  not-program: '*RSOCK*'
  cure: >
    Each of R's forked workers holds its own data. Try mc.cores = {fit} in mclapply, or as many workers in whatever else
    forks them.
  source: help(mclapply)

- for: many-workers
  program: R *RSOCK*
  cure: >
    Each worker of the cluster is an R session with its own copy of the data. Try makeCluster({fit}), or as many workers
    in a future's plan.
  source: help(makeCluster)
  untested: no job was run into this

- for: [too-big]
  frame: stats.so Cdist
  cure: >
    dist() keeps a distance for every pair of rows, 4 x n x n bytes in all. Work on a sample, or use a method that needs
    no distance matrix, such as kmeans or cluster::clara.
  source: help(dist)
  untested: no job was run into this

- for: own-limit
  fact: r-vector-limit
  cure: >
    Raise R_MAX_VSIZE or mem.maxVSize(), and leave room for it in --mem.
  source: R, help(mem.maxVSize)
