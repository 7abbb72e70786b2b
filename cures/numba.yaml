- for: [too-big, unclear-growth]
  frame: _nrt_python.*
  priority: -1
  cure: >
    This is made inside a compiled function. If it is a list that grows there, or an array for every pair, run the
    function on a block of the input at a time.
  source: numba 0.68.0, numba/core/runtime/nrt.cpp

- for: [steady-growth, unclear-growth]
  frame: numba/core/dispatcher.py @(compile|_compile_for_args)
  cure: >
    Numba never frees compiled code, and compiles again for each new function object. Define the jitted function once,
    outside any loop or function that is called often.
  source: numba 0.68.0, numba/core/decorators.py
  untested: checked against the source, but no failing job was run
