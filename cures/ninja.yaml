- for: many-workers
  starter: ninja* *
  cure: >
    ninja runs more jobs at once than there are CPUs unless it is told otherwise. Try ninja -j{fit}, or cmake --build
    with --parallel {fit}.
  source: ninja -h

- for: many-workers
  starter: ninja* *
  command: ['?(python*|pip*) *pip* @(install|wheel) *', pip* @(install|wheel) *, python* *setup.py *, uv *]
  cure: >
    The package's build ran these compilers side by side. Set MAX_JOBS={fit} for a PyTorch extension, or
    CMAKE_BUILD_PARALLEL_LEVEL={fit} for one that builds with CMake.
  source: https://github.com/Dao-AILab/flash-attention/issues/391
  untested: no job was run into this
