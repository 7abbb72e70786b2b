- is: garbage
  fact: go
  and-fact: [mapped, untraced]
  source: go doc runtime

# A trace may lack the fact, and still have this frame.
- is: garbage
  frame: '* x_cgo_mmap'
  source: go doc runtime

- for: [too-big]
  fact: go
  and-fact: [mapped, untraced]
  not-setting: GOMEMLIMIT=*
  priority: 2
  cure: &collect-sooner >
    Go lets its heap grow to twice the live data, and does not look at the job's limit. Set
    GOMEMLIMIT={most_each_mib}MiB, so that it collects sooner.
  source: go doc runtime

- for: many-workers
  fact: go
  not-setting: GOMEMLIMIT=*
  priority: 2
  cure: *collect-sooner
  source: go doc runtime

- for: [too-big, many-workers]
  frame: '* x_cgo_mmap'
  not-setting: GOMEMLIMIT=*
  priority: 1
  cure: *collect-sooner
  source: go doc runtime
