- is: step
  frame:
    - pandas/io/parsers/readers.py _read
    - pandas/io/excel/_base.py read_excel
    - pandas/core/generic.py to_excel
  source: pandas 3.0.6, pandas/io/parsers/readers.py

- for: too-big
  frame: pandas/io/parsers/readers.py _read
  not-frame: '@(dask|datasets)/*'
  not-line: 'usecols=\['
  cure: >
    pandas keeps every column and row that it reads. Name the columns that you need in usecols=, or go through the file
    in pieces with chunksize=.
  source: pandas 3.0.6, pandas/io/parsers/readers.py

- for: too-big
  frame: pandas/io/parsers/readers.py @(_read|__next__)
  not-frame: '@(dask|datasets)/*'
  priority: -1
  cure: >
    Go through the file in pieces with a chunksize= that fits, and keep only what you need of each piece: all of them
    together are as large as the whole.
  source: pandas 3.0.6, pandas/io/parsers/readers.py

- for: [steady-growth, unclear-growth]
  frame: pandas/io/parsers/readers.py @(_read|__next__)
  not-frame: '@(dask|datasets)/*'
  cure: >
    Each table or chunk that is read here stays in memory. Reduce each one before you keep it, and read only the columns
    that you need (usecols=).
  source: pandas 3.0.6, pandas/io/parsers/readers.py

- for: too-big
  frame:
    - pandas/io/parquet.py read_parquet
    - pandas/io/feather_format.py read_feather
  not-frame: '@(dask|datasets)/*'
  priority: 1
  cure: >
    The table takes far more in memory than in its compressed file. Read only the columns that you need, with columns=;
    of a Parquet file, filters= picks rows too.
  source: pandas 3.0.6, pandas/io/parquet.py

- for: too-big
  frame: pandas/io/json/_json.py read_json
  not-frame: '@(dask|datasets)/*'
  priority: 1
  cure: >
    read_json makes Python objects of the whole file first. With one record a line, pass lines=True and chunksize=, and
    handle one piece at a time.
  source: pandas 3.0.6, pandas/io/json/_json.py

- for: too-big
  frame: pandas/io/sql.py read_sql*
  not-frame: dask/*
  priority: 1
  cure: >
    read_sql fetches every row as Python objects first. Pass chunksize= and handle one piece at a time. With a database
    server, that helps only with a server-side cursor (stream_results=True).
  source: pandas 3.0.6, pandas/io/sql.py

- for: too-big
  frame: pandas/io/excel/_base.py read_excel
  priority: 1
  cure: >
    read_excel makes a Python object of every cell first. Save the sheet as CSV, and read that with usecols= or
    chunksize=.
  source: pandas 3.0.6, pandas/io/excel/_base.py

- for: too-big
  frame: pandas/core/generic.py to_excel
  priority: 1
  cure: >
    to_excel keeps a Python object for every cell until the file is saved. Write it with to_csv, which Excel opens too.
  source: pandas 3.0.6, pandas/io/excel/_openpyxl.py

- for: too-big
  frame:
    - pandas/io/stata.py read_stata
    - pandas/io/sas/sasreader.py read_sas
  cure: >
    This reads the whole file at once. Pass chunksize=, and keep only what you need of each piece.
  source: pandas 3.0.6, pandas/io/stata.py

- for: too-big
  frame: pandas/io/pytables.py read_hdf
  cure: >
    read_hdf reads the whole table. If it was saved with format="table", chunksize= goes through it in pieces.
  source: pandas 3.0.6, pandas/io/pytables.py
  untested: checked against the source, but no failing job was run

- for: too-big
  frame: pandas/io/xml.py read_xml
  priority: 1
  cure: >
    read_xml builds the whole document as a tree first. With iterparse= it keeps only the elements that you name.
  source: pandas 3.0.6, pandas/io/xml.py

- for: multiplied-input
  frame: pandas/core/reshape/merge.py
  not-frame: dask/*
  not-line: cross
  cure: >
    A key that repeats on both sides gives a row for every pair, and missing keys match each other too. Use
    drop_duplicates on one side's key; validate="many_to_one" checks it before the merge.
  source: pandas 3.0.6, pandas/core/reshape/merge.py

- for: too-big
  frame: pandas/core/reshape/merge.py
  not-frame: dask/*
  not-line: cross
  cure: >
    A merge copies every column of both tables, and more if a key repeats on both sides, which validate="many_to_one"
    checks. Select only the columns that you need before you merge.
  source: pandas 3.0.6, pandas/core/reshape/merge.py

- for: [multiplied-input, too-big]
  frame: pandas/core/reshape/merge.py _cross_merge
  priority: 1
  cure: >
    A cross merge makes a row for every pair of rows. Merge a slice of one table at a time, and filter each result
    before you keep it.
  source: pandas 3.0.6, pandas/core/reshape/merge.py

- for: too-big
  frame: pandas/core/reshape/concat.py concat
  line: concat(
  not-frame:
    - '@(dask|xarray)/*'
    - pandas/io/*
  priority: -1
  cure: >
    concat needs the pieces and the result at once, which is twice the data. Cut each piece down to the rows and columns
    that you need first, or append each to a file.
  source: pandas 3.0.6, pandas/core/reshape/concat.py

- for: [steady-growth, unclear-growth]
  frame: pandas/core/reshape/concat.py concat
  line: concat(
  not-frame:
    - '@(dask|xarray)/*'
    - pandas/io/*
  cure: >
    If this adds to the same DataFrame each round, it copies all of it each time, and needs twice its size. Append each
    piece to a file, or reduce it before you keep it.
  source: pandas 3.0.6, pandas/core/reshape/concat.py

- for: [multiplied-input, too-big]
  frame:
    - pandas/core/reshape/pivot.py
    - pandas/core/reshape/reshape.py unstack
  not-frame: '@(dask|xarray)/*'
  priority: 1
  cure: >
    A wide table has a cell for every pair of row and column labels, even those that never occur. Keep the data in long
    form, with groupby(..., observed=True), or pivot a part of it at a time.
  source: pandas 3.0.6, pandas/core/reshape/reshape.py

- for: [multiplied-input, too-big]
  frame: pandas/core/reshape/* get_dummies
  priority: 1
  cure: >
    get_dummies makes a full column for each distinct value. Pass sparse=True, and leave out columns such as ids that
    have a great many values.
  source: pandas 3.0.6, pandas/core/reshape/encoding.py

- for: multiplied-input
  frame:
    - pandas/core/groupby/* _reindex_output
    - pandas/core/indexes/multi.py from_product
    - pandas/core/groupby/ops.py result_index_and_ids
  and-frame: pandas/core/groupby/*
  not-line: observed=True
  priority: 1
  cure: >
    Grouping by categorical columns can make a row for every combination of categories, even those that never occur.
    Pass observed=True to groupby.
  source: pandas 3.0.6, pandas/core/groupby/groupby.py

- for: too-big
  frame: pandas/core/*
  not-frame: '@(dask|xarray|sklearn|anndata|scanpy|datasets|seaborn|statsmodels|geopandas)/*'
  priority: -3
  cure: >
    Most pandas steps copy the table. Keep only the columns that you need, and make repeated strings astype("category");
    df.memory_usage(deep=True) shows the large ones.
  source: pandas 3.0.6, pandas/core/frame.py

- for: table-copies
  frame: pandas/core/*
  not-frame: xarray/*
  priority: -3
  cure: >
    Each step makes a new DataFrame while the old one still has a name. Assign each result to the same name (df =
    df...), or del the old one.
  source: pandas 3.0.6, pandas/core/frame.py
