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

- for: [steady-growth, unclear-growth]
  frame: ['package:base merge*', 'package:data.table merge*', 'package:dplyr *_join*']
  line: [Reduce(, reduce(]
  priority: 1
  cure: >
    Each join copies all that was joined so far, and a full join adds a cell for every key that a table lacks. Stack the
    tables in long form, with a column that names each. If you need them wide, make that once, with Matrix::sparseMatrix.
  source: R, help(merge)

- for: [steady-growth, unclear-growth]
  frame: ['package:base @(rbind|cbind|append)*', 'package:dplyr bind_rows']
  cure: >
    Each rbind, cbind or append copies all that was collected so far. Put the pieces in a list and bind them once, with
    do.call(rbind, pieces), or preallocate the result. If all of them do not fit, write each out.
  source: R, help(rbind)

- for: [too-big, table-copies]
  frame: libR.so Rf_*duplicate
  cure: >
    R copies a whole object before it changes one that has another name too, such as a function's argument. Change it
    where it was made, rm() the other name, or use data.table's := and set(), which change it in place.
  source: R, help(tracemem)

- for: table-copies
  frame: package:*
  priority: -1
  cure: >
    Give each result the name of the one that it replaces, or rm() the old one.
  source: R, help(rm)

- for: [too-big]
  frame: ['package:Matrix @(as.matrix*|as.array*|asMethod|.sparse2m|.M2m|.sparse2dense)', 'Matrix.so *@(as_matrix|to_matrix|as_dense)*']
  cure: >
    This makes a sparse matrix dense, as as.matrix, apply and scale do. Keep it sparse: Matrix has %*%, rowSums and
    colMeans, and log1p keeps zeroes. Or convert some of its columns at a time.
  source: R, help(package = Matrix)

- for: multiplied-input
  frame: ['package:base merge*', 'package:data.table merge*', 'package:dplyr *_join*']
  cure: >
    A join gives a row for every pair of rows with the same key, so a key that repeats on both sides multiplies them.
    Check it with anyDuplicated(), and aggregate one side or join on more columns.
  source: R, help(merge)

- for: [too-big]
  frame: ['package:utils @(read.table|read.csv|read.delim)*']
  cure: >
    read.csv holds each field as text before it converts it. Give colClasses, with "NULL" for columns that you do not
    use, or read with data.table::fread(select =).
  source: R, help(read.table)

- for: [too-big]
  frame: [stats.so Cdist, package:stats dist]
  cure: >
    dist() keeps a distance for every pair of rows, 4 x n x n bytes in all. Work on a sample, or use a method that needs
    no distance matrix, such as kmeans or cluster::clara.
  source: help(dist)

- for: [too-big]
  frame: package:stats as.matrix.dist
  cure: >
    as.matrix makes a full square of the distances, which is twice their size, and more while it is built. hclust and
    cluster::pam take the dist object as it is.
  source: help(dist)

- for: own-limit
  fact: r-vector-limit
  cure: >
    Raise R_MAX_VSIZE or mem.maxVSize(), and leave room for it in --mem.
  source: R, help(mem.maxVSize)

- for: copy-on-write
  program: R *
  cure: >
    R's collector writes to every small object, so each forked worker comes to copy the packages and lists of the
    session. Lower mc.cores, and rm() large lists before the fork.
  source: R, help(mcfork)
