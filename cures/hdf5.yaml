# The HDF5 library, h5py, netCDF4 and zarr.

- for: [steady-growth, unclear-growth]
  frame: libhdf5* H5@(Screate*|Scopy|Dget_space|Dget_type|Dopen?|Dcreate?|Gopen?|Gcreate?|Aopen*|Acreate?|Tcopy|Tcreate|Pcreate|Fopen|Fcreate)
  not-frame: ['*.py', libnetcdf*]
  cure: >
    HDF5 keeps each dataspace, dataset, group and property list until its own H5Sclose, H5Dclose, H5Gclose or H5Pclose.
    H5Fclose does not release them. Close each one in the round that opened it.
  source: https://portal.hdfgroup.org/display/knowledge/How+does+closing+a+file+affect+open+objects
  untested: no job was run into this

- for: too-big
  frame: h5py/_hl/dataset.py @(__getitem__|__array__)
  not-frame: '@(xarray|dask|anndata|keras|h5netcdf)/*'
  priority: -1
  cure: >
    Indexing an h5py dataset reads all of that selection, and [:] or np.array() reads the whole. Keep the dataset open,
    and read a slice at a time: dset[i:i + n].
  source: h5py 3.16.0, h5py/_hl/dataset.py

- for: too-big
  frame: _netCDF4.*
  line: '\[@(:|...)'
  not-frame: '@(xarray|dask)/*'
  priority: -1
  cure: >
    Indexing a netCDF variable reads all of that selection, and unpacking and masking it takes more. Read a slice at a
    time, such as one time step: var[i].
  source: https://unidata.github.io/netcdf4-python/

- for: too-big
  frame: zarr/* __@(getitem|array)__
  not-frame: '@(xarray|dask|anndata)/*'
  priority: -1
  cure: >
    Indexing a zarr array reads all of that selection, and [:] reads the whole. Read a slice at a time, along the edges
    of its chunks.
  source: https://zarr.readthedocs.io/en/stable/user-guide/arrays/
  untested: checked against the source, but no failing job was run
