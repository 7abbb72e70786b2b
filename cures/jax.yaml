- for: [steady-growth, unclear-growth]
  frame:
    - jax/_src/compiler.py
    - 'libjax_common.so @(llvm|mlir)::*'
  priority: 1
  cure: >
    JAX compiles again for each new shape and each new function object, and keeps every result. Pad the inputs to a few
    fixed shapes, and call jax.jit once, outside the loop.
  source: jax 0.10.2, jax/_src/compiler.py
  untested: checked against the source, but no failing job was run

- for: [steady-growth, unclear-growth]
  frame:
    - jax/_src/*
    - libjax_common.so
    - xla_extension*
  priority: -1
  cure: >
    If you keep no arrays from earlier rounds, this is likely compiled code: JAX compiles again for each new shape or
    function object. JAX_LOG_COMPILES=1 shows it, and jax.clear_caches() frees it.
  source: jax 0.10.2, jax/_src/api.py
  untested: checked against the source, but no failing job was run

- for: too-big
  frame: jax/_src/compiler.py
  cure: >
    This is JAX's compiler. If the function has a long Python loop, jit unrolls it into one huge program: write the loop
    with jax.lax.scan or fori_loop.
  source: jax 0.10.2, jax/_src/compiler.py

- for: too-big
  frame:
    - jax/_src/*
    - libjax_common.so
    - xla_extension*
  near: vmap(
  not-frame: jax/_src/compiler.py
  cure: >
    vmap holds the intermediate values of all its items at once. jax.lax.map(f, xs, batch_size=N) gives the same result
    N items at a time.
  source: jax 0.10.2, jax/_src/lax/control_flow/loops.py
