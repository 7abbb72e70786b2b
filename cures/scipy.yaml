- for: [multiplied-input, too-big]
  frame: scipy/sparse/* @(toarray|todense)
  priority: 1
  cure: >
    A dense copy of a sparse matrix stores all of its zeros. Keep it sparse, or make only a block of rows dense at a
    time.
  source: scipy 1.18.1, scipy/sparse/_base.py

- for: [multiplied-input, too-big]
  frame:
    - scipy/spatial/distance.py @(cdist|pdist|squareform)
    - scipy/spatial/*kdtree.py distance_matrix
  not-frame: '@(sklearn|scipy/cluster|scipy/interpolate|seaborn)/*'
  cure: >
    This makes a distance for every pair of points. If you need only near neighbours, use scipy.spatial.KDTree; if not,
    call cdist on a block of rows at a time.
  source: scipy 1.18.1, scipy/spatial/distance.py

- for: [multiplied-input, too-big]
  frame: scipy/cluster/hierarchy* linkage
  not-frame: sklearn/*
  priority: 1
  cure: >
    linkage needs a distance for every pair of rows, so twice the rows take four times the memory. Cluster a sample of
    the rows, and assign the others to the nearest cluster.
  source: scipy 1.18.1, scipy/spatial/distance.py

- for: [multiplied-input, too-big]
  frame: scipy/sparse/linalg/*dsolve/linsolve.py @(spsolve|splu|factorized)
  not-frame: scipy/sparse/linalg/*eigen/*
  cure: >
    A direct solver's factors fill in, and can be far larger than the sparse matrix. An iterative solver, such as cg or
    gmres from scipy.sparse.linalg, needs little more than the matrix.
  source: scipy 1.18.1, scipy/sparse/linalg/_dsolve/linsolve.py

- for: [multiplied-input, too-big]
  frame: scipy/interpolate/_rbf*
  not-near: neighbors=
  priority: 1
  cure: >
    Radial basis interpolation makes a matrix with a value for every pair of points. Use RBFInterpolator with
    neighbors=50 or so, which looks only at the nearest ones.
  source: scipy 1.18.1, scipy/interpolate/_rbfinterp.py

- for: too-big
  frame: scipy/io/matlab/*mio.py loadmat
  cure: >
    loadmat reads every variable in the file. Name those that you need in variable_names=.
  source: scipy 1.18.1, scipy/io/matlab/_mio.py

- for: [multiplied-input, too-big]
  frame: scipy/stats/_resampling.py @(bootstrap|permutation_test|monte_carlo_test|power)
  cure: >
    By default this draws all of its resamples at once, each as large as the data. With batch=100 it draws that many at
    a time.
  source: scipy 1.18.1, scipy/stats/_resampling.py
