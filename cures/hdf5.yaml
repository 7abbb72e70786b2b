- for: [steady-growth, unclear-growth]
  frame: libhdf5* H5@(Screate*|Scopy|Dget_space|Dget_type|Dopen?|Dcreate?|Gopen?|Gcreate?|Aopen*|Acreate?|Tcopy|Tcreate|Pcreate|Fopen|Fcreate)
  not-frame: ['*.py', libnetcdf*]
  cure: >
    HDF5 keeps each dataspace, dataset, group and property list until its own H5Sclose, H5Dclose, H5Gclose or H5Pclose.
    H5Fclose does not release them. Close each one in the round that opened it.
  source: https://portal.hdfgroup.org/display/knowledge/How+does+closing+a+file+affect+open+objects
  untested: no job was run into this
