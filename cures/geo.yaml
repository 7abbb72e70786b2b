# rasterio and geopandas.

- for: too-big
  frame: _io.cpython*
  and-frame: _multiarray_umath*
  line: '.read('
  near: [rasterio, rio.open(]
  not-line: window=
  cure: >
    read() without a window loads the whole raster, uncompressed. Loop over src.block_windows(), and pass each as
    window=.
  source: https://github.com/rasterio/rasterio/blob/560d4dd6b6c7fb402779ac815f83d618f357d013/docs/topics/windowed-rw.rst
  untested: rasterio and geopandas were not installed

- for: too-big
  frame: geopandas/io/file.py _read_file*
  priority: 1
  cure: >
    read_file loads every feature and column. Pass bbox= or columns= for what you need, or go through the file with
    rows=slice(i, j).
  source: https://geopandas.org/en/stable/docs/reference/api/geopandas.read_file.html
  untested: rasterio and geopandas were not installed
