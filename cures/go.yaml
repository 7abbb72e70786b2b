- is: garbage
  frame: '* x_cgo_mmap'
  source: go doc runtime

- for: [too-big, many-workers]
  frame: '* x_cgo_mmap'
  not-setting: GOMEMLIMIT=*
  priority: 1
  cure: >
    Go lets its heap grow to twice the live data, and does not look at the job's limit. Set
    GOMEMLIMIT={budget_each_mib}MiB, so that it collects sooner.
  source: go doc runtime
