# Each line that ends in "holds NAME" keeps 16 MiB until the end.
N <- 2^21
kept <- list()
direct <- function() {
  unused <- 1
  numeric(N) # holds direct
}
kept$direct <- direct()
kept$top <- rep_len(0.5, N) # holds top
kept$builtin <- kept$top * 2 # holds builtin
guarded <- function() {
  tryCatch({
    note <- "a # that is no comment, and a ( that is not closed"
    runif(N) # holds guarded
  }, error = function(e) NULL)
}
kept$guarded <- guarded()
passed <- function(i) {
  size <- N
  rnorm(size) # holds passed
}
kept$passed <- lapply(1, passed)
compiled <- compiler::cmpfun(function(first = c("one" = 1)) {
  small <- numeric(10)
  stats::rexp(N) # holds compiled
})
kept$compiled <- compiled()
twice <- function(large) {
  size <- 1
  if (!large) return(integer(size))
  size <- 2 * N
  integer(size) # holds twice
}
kept$twice <- twice(TRUE)
change <- function(x) { x[1] <- 0; x } # holds change
kept$change <- change(kept$top)
source("helper.R")
kept$helper <- helper(N)
Sys.sleep(0.5)
cat(length(kept), "\n")
