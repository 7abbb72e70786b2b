# Arithmetic in loops, after the usual compiling.
function collatz(n)
    steps = 0
    while n != 1
        n = iseven(n) ? n ÷ 2 : 3n + 1
        steps += 1
    end
    steps
end
maximum(collatz, 1:10_000_000)
sum(rand(1000, 1000) \ rand(1000))
