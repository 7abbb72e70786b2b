# Data frames, vectors of a few MiB, and small objects, all short-lived.
summarise <- function(i) {
  d <- data.frame(group = sample(100L, 2e4, TRUE), x = runif(2e4))
  means <- tapply(d$x * 2 + 1, d$group, mean)
  long <- cumsum(numeric(5e5) + i)
  words <- lapply(1:1000, function(k) list(k, c(k, i)))
  sum(means) + long[1] + length(words)
}
invisible(sapply(1:500, summarise))
