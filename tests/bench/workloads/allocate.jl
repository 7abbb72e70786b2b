# Vectors of 160 KB and small objects, all short-lived.
step(u) = 0.5 .* (u .+ circshift(u, 1))
function simulate(n)
    u = rand(20_000)
    for t in 1:n
        u = step(u)
        labels = Dict(k => string(k + t) for k in 1:100)
    end
    sum(u)
end
simulate(40_000)
