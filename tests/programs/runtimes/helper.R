helper <- function(n) {
  half <- n / 2
  complex(half) # holds helper
}
