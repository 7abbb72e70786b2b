# scanpy and anndata.

- for: [multiplied-input, too-big]
  frame: scanpy/preprocessing/* scale*
  not-near: zero_center=False
  priority: 2
  cure: >
    Centring makes a sparse matrix dense. Pass zero_center=False to pp.scale, or keep only the highly variable genes
    first.
  source: https://scanpy.readthedocs.io/en/stable/api/scanpy.pp.scale.html
  untested: scanpy and anndata were not installed

- for: too-big
  frame: anndata/_io/h5ad.py read_h5ad
  not-line: backed=
  priority: 1
  cure: >
    read_h5ad loads the whole matrix. With backed="r" X stays on disk, and you can load only the cells that you select.
  source: https://anndata.readthedocs.io/en/latest/generated/anndata.read_h5ad.html
  untested: scanpy and anndata were not installed
