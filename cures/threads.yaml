# Threads, in any language.

- for: [steady-growth, unclear-growth]
  fact: threads
  priority: 1
  cure: >
    The job keeps starting threads that never end. Make one pool and use it throughout, or shut each pool down when its
    work is done.
  source: Java's API documentation, java.util.concurrent.ExecutorService
