- flag: '--heap-size-hint={size}'
  program: julia *
  source: julia --help
  untested: no job was run into this

- is: garbage
  frame: libjulia*
  untested: no job was run into this

- for: many-workers
  program: julia *
  not-program: '*--heap-size-hint*'
  priority: 1
  cure: >
    Each Julia process collects garbage as if it had the whole limit to itself. Start each with
    --heap-size-hint={budget_each} (in addprocs, through exeflags), or run fewer.
  source: julia --help
  untested: no job was run into this

- for: too-big
  frame: libjulia*
  not-program: '*--heap-size-hint*'
  not-setting: JULIA_HEAP_SIZE_HINT=*
  priority: -1
  cure: >
    Some of Julia's heap may be garbage: --heap-size-hint={budget} makes it collect sooner. If the job still fails, the
    data is live: keep less of it, or ask for more memory.
  source: julia --help
  untested: no job was run into this
