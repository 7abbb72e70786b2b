- flag: '--heap-size-hint={size}'
  program: julia *
  valued-options: [-t, --threads, -p, --procs, -e, --eval, -E, --print, -L, --load, -J, --sysimage, -C, --cpu-target,
    --heap-size-hint, --gcthreads, --machine-file, --bind-to]
  source: julia --help

- is: garbage
  frame: libjulia*

- for: many-workers
  program: julia *
  not-fact: flag-set
  not-setting: JULIA_HEAP_SIZE_HINT=*
  priority: 1
  cure: >
    Each Julia process collects garbage as if it had the whole limit to itself. Start each with
    --heap-size-hint={budget_each} (in addprocs, through exeflags), or run fewer.
  source: julia --help

- for: too-big
  frame: libjulia*
  not-fact: [one-block, flag-set]
  not-setting: JULIA_HEAP_SIZE_HINT=*
  priority: -1
  cure: >
    Some of Julia's heap may be garbage: --heap-size-hint={budget} makes it collect sooner. If the job still fails, the
    data is live: keep less of it, or ask for more memory.
  source: julia --help

- for: steady-growth
  frame: libjulia*
  priority: -1
  cure: >
    This is not garbage: it survives Julia's collections. Keep only what you need, such as every hundredth step, or
    write it out as the job goes.
  source: Julia's manual, on memory management

- for: too-big
  frame: ['SparseArrays/* @(Array|Matrix|collect)']
  cure: >
    This makes a sparse matrix dense. Keep it sparse: products, \ and the factorisations all take a SparseMatrixCSC.
  source: Julia's manual, on sparse arrays

- for: too-big
  frame: SparseArrays/*higherorderfns.jl _diffshape_broadcast
  cure: >
    A broadcast of a sparse matrix with a vector can make room for every cell. To scale its rows or columns, multiply
    with Diagonal(v), which keeps it sparse.
  source: https://github.com/JuliaLang/julia/issues/29436
