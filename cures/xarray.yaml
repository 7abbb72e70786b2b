- for: [too-big, unclear-growth]
  frame: xarray/*
  and-frame: dask/*
  near: open_mfdataset(
  not-near: chunks=
  priority: 1
  cure: >
    Without chunks=, open_mfdataset can make one chunk of each file, and each thread holds a few chunks. Pass it small
    ones, such as chunks={"time": 10}.
  source: xarray 2026.9.0, xarray/backends/api.py

- for: [too-big, unclear-growth]
  frame: xarray/*
  and-frame:
    - dask/@(local|threaded|base).py
    - distributed/worker.py
  cure: >
    Each thread holds a few chunks at once, so open the data with smaller chunks=. If the result itself is large, write
    it with to_netcdf or to_zarr, without load(), compute() or .values.
  source: xarray 2026.9.0, xarray/backends/api.py

- for: [too-big, unclear-growth]
  frame: xarray/backends/*
  not-frame:
    - dask/*
    - distributed/*
  not-line: '.to_@(netcdf|zarr)('
  cure: >
    Without chunks=, xarray reads a whole variable as soon as you compute with it. Select first with sel or isel, or
    open the file with chunks="auto", which needs dask.
  source: xarray 2026.9.0, xarray/backends/api.py

- for: steady-growth
  frame: xarray/backends/*
  not-frame:
    - dask/*
    - distributed/*
  cure: >
    An open Dataset keeps the values that were read from it. Open each file in a with block, and keep only a reduced
    copy of what you need.
  source: xarray 2026.9.0, xarray/backends/api.py

- for: multiplied-input
  frame: xarray/core/_typed_ops.py
  not-frame:
    - dask/*
    - xarray/backends/*
  priority: -1
  cure: >
    xarray broadcasts by name, so arrays whose dimensions have different names give a value for every combination.
    Compare their .dims, and rename those that are meant to be the same.
  source: xarray 2026.9.0, xarray/core/dataset.py

- for: too-big
  frame: xarray/core/data@(set|array).py to_dataframe
  cure: >
    to_dataframe makes a row for every combination of coordinates, and repeats each variable to fill them. Select the
    variables and the region that you need first.
  source: xarray 2026.9.0, xarray/core/dataset.py

- for: [multiplied-input, too-big]
  frame: xarray/*/rolling.py
  and-frame: numpy/*
  not-frame: dask/*
  priority: 1
  cure: >
    This rolling reduction copies the data once for each place in the window. Install numbagg, with which mean, sum, std
    and var make no such copy, or roll over a part of the other dimensions at a time.
  source: xarray 2026.9.0, xarray/computation/rolling.py
