- for: [multiplied-input, too-big]
  frame: networkx/convert_matrix.py to_@(numpy_array|pandas_adjacency)
  cure: >
    A dense adjacency matrix has a value for every pair of nodes. to_scipy_sparse_array stores only the edges.
  source: networkx 3.7, networkx/convert_matrix.py

- for: [multiplied-input, too-big, steady-growth, unclear-growth]
  frame: networkx/algorithms/shortest_paths/* all_pairs_*
  cure: >
    There is a result for every pair of nodes. Loop over the generator, one source at a time, and do not make a dict of
    it.
  source: networkx 3.7, networkx/algorithms/shortest_paths/unweighted.py
