- for: pool-retention
  frame: '*polars*'
  not-setting: '_RJEM_MALLOC_CONF=*dirty_decay_ms:0*'
  cure: >
    If you have dropped those frames, set _RJEM_MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0 before Python starts, and
    Polars gives such pages back at once.
  source: polars 1.44.2, polars/__init__.py
  untested: checked against the source, but no failing job was run

- for: too-big
  frame: polars/io/* read_@(csv|parquet|ndjson|ipc)
  priority: 1
  cure: >
    Polars' read_ functions load the whole table. Start from the scan_ function of the same name, select and filter, and
    end with collect(engine="streaming") or sink_parquet.
  source: polars 1.44.2, polars/io/csv/functions.py

- for: too-big
  frame: polars/lazyframe/frame.py collect
  line: '.collect('
  not-line: streaming
  priority: -1
  cure: >
    Try collect(engine="streaming"), which works in batches. If the result itself is too large, write it with
    sink_parquet in place of collect.
  source: polars 1.44.2, polars/lazyframe/frame.py

- for: too-big
  frame: polars/*frame/frame.py @(collect|sink_*|sort)
  near: '.sort('
  cure: >
    A sort in Polars can hold the whole table, even when streaming. Select only the columns that you need first, or
    filter to one range of the key at a time and sort each.
  source: https://github.com/pola-rs/polars/issues/15797

- for: multiplied-input
  frame: polars/dataframe/frame.py join
  cure: >
    A key that repeats on both sides gives a row for every pair. Use unique() on one side's key; validate="m:1" checks
    it.
  source: polars 1.44.2, polars/lazyframe/frame.py

- for: too-big
  frame: polars/*frame/frame.py @(collect|sink_*|join)
  near: '[!\''\"h].join('
  cure: >
    A join holds one side whole, even when streaming, and a key that repeats on both sides multiplies the rows
    (validate="m:1" checks that). Select and filter both sides before the join.
  source: polars 1.44.2, polars/lazyframe/frame.py

- for: too-big
  frame: polars/dataframe/frame.py to_pandas
  priority: 1
  cure: >
    to_pandas copies the whole table. With use_pyarrow_extension_array=True the two share their data.
  source: polars 1.44.2, polars/dataframe/frame.py

- for: too-big
  frame: polars/dataframe/*
  priority: -3
  cure: >
    A Polars DataFrame is all in memory, and so is each step's result. Write the steps as one lazy query, from
    scan_parquet or scan_csv to sink_parquet or collect(engine="streaming").
  source: polars 1.44.2, polars/lazyframe/frame.py
