# Each line that ends in "holds NAME" keeps 16 MiB until the end.
const N = 2^21
const kept = Any[]
@noinline direct() = fill(1.0, N) # holds direct
@inline inlined(n) = rand(n) # holds inlined
function outer(; size = N)
    small = zeros(10)
    push!(kept, small, inlined(size))
end
push!(kept, direct())
outer()
push!(kept, ones(N)) # holds top
function in_task()
    push!(kept, randn(N)) # holds in_task
end
wait(Threads.@spawn in_task())
sleep(0.5)
println(length(kept))
