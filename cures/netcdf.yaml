- for: [too-big, steady-growth, unclear-growth]
  frame: libhdf5* H5D@(read|write)
  and-frame: libnetcdf*
  not-frame: ['*.py']
  cure: >
    netCDF-4 keeps a chunk cache for each variable of each open file. Close each file when you have finished with it, or
    call nc_set_chunk_cache with a smaller size before you open them.
  source: https://github.com/Unidata/netcdf-c/issues/2913
  untested: no job was run into this

- for: [steady-growth, unclear-growth]
  frame: libnetcdf* nc_@(open|create)*
  not-frame: ['*.py']
  cure: >
    netCDF keeps the metadata and buffers of a file until nc_close. Close each file in the round that opened it.
  source: https://github.com/Unidata/netcdf-c/issues/2913
  untested: no job was run into this
