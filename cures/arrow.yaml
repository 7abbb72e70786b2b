- for: too-big
  frame: 'pyarrow/parquet/* read?(_table)'
  not-frame: '@(dask|datasets|polars)/*'
  priority: -1
  cure: >
    The table takes far more in memory than in its Parquet file. Read only the columns that you need, with columns=, or
    go through it with ParquetFile.iter_batches().
  source: pyarrow 25.0.0, pyarrow/parquet/core.py

- for: too-big
  frame: pyarrow/pandas_compat.py table_to_@(dataframe|blockmanager)
  line: '.to_pandas('
  not-line: self_destruct=True
  not-frame: '@(polars|datasets)/*'
  cure: >
    to_pandas holds the table and its copy at once. Pass split_blocks=True, self_destruct=True, which frees each column
    as it is converted, and do not use the table afterwards.
  source: pyarrow 25.0.0, pyarrow/array.pxi

- for: too-big
  frame: libarrow*
  line: csv.read_csv(
  priority: -1
  cure: >
    This reads the whole file. pyarrow.csv.open_csv gives it to you one batch at a time.
  source: pyarrow 25.0.0, pyarrow/_csv.pyx

- for: too-big
  frame: libarrow*
  line: '.to_table('
  priority: -1
  cure: >
    to_table loads all that the dataset holds. Pass columns= and filter=, or loop over to_batches().
  source: pyarrow 25.0.0, pyarrow/_dataset.pyx

- for: pool-retention
  frame: libarrow*
  not-setting: ARROW_DEFAULT_MEMORY_POOL=system
  cure: >
    If you have dropped those tables, call pyarrow.default_memory_pool().release_unused() before the next step.
  source: pyarrow 25.0.0, pyarrow/memory.pxi
