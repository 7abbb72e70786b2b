# Arithmetic in loops, and a little linear algebra.
collatz <- function(n) {
  steps <- 0
  while (n != 1) {
    n <- if (n %% 2 == 0) n / 2 else 3 * n + 1
    steps <- steps + 1
  }
  steps
}
longest <- max(vapply(1:200000, collatz, 0))
m <- matrix(runif(1e6), 1000)
invisible(solve(m))
