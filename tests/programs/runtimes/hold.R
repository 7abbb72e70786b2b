# Holds 128 MiB, after forked workers and a child process.
squares <- parallel::mclapply(1:2, function(x) x^2, mc.cores = 2)
status <- system("exit 4")
kept <- rep(1.5, 16 * 2^20)
cat(unlist(squares), status, sum(kept), "\n")
