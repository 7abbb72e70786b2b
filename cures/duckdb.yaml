- for: [too-big, unclear-growth, steady-growth]
  frame: '*duckdb*'
  priority: -1
  cure: >
    Each DuckDB database that is open may take 80% of the memory, whatever else the job holds. SET
    memory_limit='{budget_mib}MiB', divided by their number if there are several, so that it spills to disk in time.
  source: https://duckdb.org/docs/2.0/guides/performance/oom.html

- for: [too-big, unclear-growth]
  frame: '*duckdb*'
  line: '.@(df|fetchdf|fetch_df|to_df|fetchnumpy|pl|fetch_arrow_table|to_arrow_table)('
  cure: >
    The result that Python gets is outside DuckDB's memory_limit. If it is large, write it with COPY (...) TO
    'out.parquet'; if it is small, SET memory_limit='{budget_mib}MiB', so that the query spills to disk in time.
  source: Python 3.12, Lib/_duckdb-stubs/__init__.pyi

- for: many-workers
  frame: '*duckdb*'
  priority: 1
  cure: >
    In each of these processes DuckDB may take 80% of the memory, as if it were alone. Give each SET
    memory_limit='{budget_each_mib}MiB', so that it spills to disk in time.
  source: https://duckdb.org/docs/2.0/guides/performance/oom.html
