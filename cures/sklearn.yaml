- is: step
  frame: sklearn/@(ensemble|cluster|decomposition|manifold|svm|linear_model)/* fit
  source: scikit-learn 1.9.1, sklearn/ensemble/_forest.py

- for: [multiplied-input, too-big]
  frame: sklearn/metrics/pairwise.py
  line: '@(_distances|_similarity|_kernel?(s))('
  priority: 1
  cure: >
    This makes a value for every pair of rows. pairwise_distances_chunked gives a block at a time, and NearestNeighbors
    finds the closest rows without making them all.
  source: scikit-learn 1.9.1, sklearn/metrics/pairwise.py

- for: too-big
  frame: sklearn/metrics/pairwise.py pairwise_distances_chunked
  cure: >
    scikit-learn works here in blocks of 1 GiB, whatever the job's limit. Make them smaller with
    sklearn.set_config(working_memory=64).
  source: scikit-learn 1.9.1, sklearn/_config.py

- for: [multiplied-input, too-big]
  frame: sklearn/cluster/_dbscan.py
  priority: 1
  cure: >
    DBSCAN keeps every point's neighbours within eps, all at once. Lower eps, or use OPTICS, which finds like clusters
    in less memory.
  source: scikit-learn 1.9.1, sklearn/cluster/_dbscan.py

- for: [multiplied-input, too-big]
  frame: sklearn/cluster/_agglomerative.py
  not-near: connectivity=
  priority: 2
  cure: >
    This clustering needs a distance for every pair of rows. Pass connectivity=kneighbors_graph(X, 10), which looks only
    at near neighbours, or cluster a sample.
  source: scikit-learn 1.9.1, sklearn/cluster/_agglomerative.py

- for: [multiplied-input, too-big]
  frame: sklearn/cluster/_spectral.py
  not-near: nearest_neighbors
  priority: 1
  cure: >
    The default affinity is a matrix with a value for every pair of rows. Pass affinity="nearest_neighbors", which is
    sparse.
  source: scikit-learn 1.9.1, sklearn/cluster/_spectral.py

- for: [multiplied-input, too-big]
  frame: sklearn/@(gaussian_process/*|kernel_ridge.py|decomposition/_kernel_pca.py) fit*
  priority: 1
  cure: >
    A kernel method makes a matrix with a value for every pair of rows. Fit on a sample, or approximate the kernel with
    Nystroem and use a linear model.
  source: scikit-learn 1.9.1, sklearn/kernel_approximation.py

- for: [multiplied-input, too-big]
  frame: sklearn/preprocessing/_encoders.py
  and-frame: scipy/sparse/* toarray
  priority: 2
  cure: >
    A dense one-hot encoding has a full column for each distinct value. Leave OneHotEncoder's output sparse
    (sparse_output=True).
  source: scikit-learn 1.9.1, sklearn/preprocessing/_encoders.py

- for: [multiplied-input, too-big]
  frame: sklearn/preprocessing/_polynomial.py transform
  line: '[Pp]oly'
  cure: >
    The number of polynomial features explodes with the degree and the columns. Lower degree, or expand only a few
    columns.
  source: scikit-learn 1.9.1, sklearn/preprocessing/_polynomial.py

- for: [too-big, unclear-growth, steady-growth]
  frame: sklearn/ensemble/_forest.py _parallel_build_trees
  cure: >
    By default each tree grows until its leaves are pure, so the forest is as large as the rows times the trees. Set
    min_samples_leaf (5 or more) or max_depth.
  source: scikit-learn 1.9.1, sklearn/ensemble/_forest.py

- for: too-big
  frame: sklearn/decomposition/_pca.py
  not-frame: scanpy/*
  cure: >
    PCA copies the data and decomposes it at once. IncrementalPCA works on batch_size rows at a time.
  source: scikit-learn 1.9.1, sklearn/decomposition/_incremental_pca.py
