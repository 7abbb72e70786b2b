- is: cache
  frame: '* GDALRasterBlock::Internalize*'
  source: https://gdal.org/en/stable/user/configoptions.html

- for: [too-big, many-workers]
  frame: '* GDALRasterBlock::Internalize*'
  priority: 2
  cure: >
    This is GDAL's block cache. Each process lets it take GDAL_CACHEMAX, which by default is 5% of the RAM that GDAL
    sees, often the whole node's. Set GDAL_CACHEMAX={budget_each_mib}, which counts in MiB.
  source: https://gdal.org/en/stable/user/configoptions.html

- for: too-big
  program: gdalwarp *-wm *
  frame: '* GDALWarpOperation::*'
  cure: >
    These are the buffers of gdalwarp, whose size -wm sets. They come on top of the block cache (GDAL_CACHEMAX): lower
    -wm.
  source: gdalwarp --help
  untested: no job was run into this
