# The standard library. In the files of Python's libraries, an entry for one call has priority 0 or more. One for a
# whole library has less, and the least where others build on that library: -2 for dask, -3 for pandas, -4 for NumPy.

- for: copy-on-write
  fact: python
  not-frame: ['_multiarray_umath* PyDataMem_UserNEW*', libc10.so]
  cure: >
    Python writes to an object even to read it, so keep large collections in a NumPy or Arrow array and not in lists or
    dicts.
  source: https://docs.pytorch.org/docs/stable/data.html#multi-process-data-loading

- for: [steady-growth, unclear-growth]
  near: [lru_cache(*None, '@cache', '@functools.cache']
  not-near: '@cache[d_.]'
  not-frame: functools.py __get__
  priority: 1
  cure: >
    A function there is cached without a bound, so every result stays for good. If these are its results, use
    @lru_cache(maxsize=N), with an N that fits.
  source: Python 3.12, Lib/functools.py

- for: [steady-growth, unclear-growth]
  near: '@*lru_cache'
  cure: >
    lru_cache keeps the last maxsize results (128 unless told), and their arguments, self included. If these are the
    cached function's results, lower maxsize.
  source: Python 3.12, Lib/functools.py

- for: [steady-growth, unclear-growth]
  near: '.put?(_nowait)('
  not-near: 'Queue(@([1-9]|maxsize=[!0])'
  not-frame: '@(ray|distributed|boto3|botocore)/*'
  cure: >
    If these are put on a queue faster than they are taken off, they pile up there: a Queue has no bound by default.
    Make it with Queue(maxsize=N), so that put() waits.
  source: Python 3.12, Lib/queue.py

- for: [steady-growth, unclear-growth, too-big]
  frame: asyncio/*
  near: '.put?(_nowait)('
  not-near: 'Queue(@([1-9]|maxsize=[!0])'
  priority: 1
  cure: >
    If these are put on a queue faster than they are taken off, they pile up there. Make it with
    asyncio.Queue(maxsize=N) and use await queue.put(), which then waits for room.
  source: Python 3.12, Lib/asyncio/queues.py

- for: [steady-growth, unclear-growth, too-big]
  frame: asyncio/*
  near: [gather(, create_task(, ensure_future(]
  cure: >
    Tasks from gather() or create_task() all run at once, and each keeps its result. Let only a few run at a time with
    an asyncio.Semaphore, and have each write out its data in place of returning it.
  source: Python 3.12, Lib/asyncio/tasks.py

- for: too-big
  frame: json/__init__.py load
  cure: >
    json.load builds the whole file as Python objects, which take several times its size. Store one record a line (JSON
    Lines), and handle each line with json.loads as you read it.
  source: Python 3.12, Lib/json/__init__.py

- for: too-big
  frame:
    - xml/etree/ElementTree.py @(parse|XML)
    - xml/dom/minidom.py parse*
  not-frame: '@(openpyxl|pandas)/*'
  cure: >
    This builds the whole XML document as a tree, many times the file's size. Go through it with ElementTree.iterparse,
    and call clear() on each element once you have handled it.
  source: Python 3.12, Lib/xml/etree/ElementTree.py

- for: [steady-growth, unclear-growth]
  frame: xml/etree/ElementTree.py iterator
  not-frame: '@(openpyxl|pandas)/*'
  cure: >
    iterparse still builds the whole tree unless you empty it: call clear() on each element once you have handled it,
    and on the root.
  source: Python 3.12, Lib/xml/etree/ElementTree.py

- for: too-big
  line: pickle.load(
  cure: >
    A pickle can only be loaded whole. Save the data as several smaller pickles, and load one at a time.
  source: Python 3.12, Lib/pickle.py

- for: too-big
  line: ['.readlines()', '.read()', '.read_text(', '.read_bytes(']
  not-frame:
    - _multiarray_umath*
    - '@(pandas|pyarrow|rasterio|h5py|astropy|polars)/*'
    - libarrow*
    - libgdal*
    - json/*
  priority: -1
  cure: >
    This line reads a whole file at once. Go through it a piece at a time: for line in file, or file.read(size) in a
    loop.
  source: Python 3.12, Lib/_pyio.py

- for: too-big
  line: '.fetchall()'
  not-frame: '*duckdb*'
  cure: >
    fetchall() makes Python objects of every row at once. Loop over the cursor, or call fetchmany(N). With a database
    server, use a server-side cursor too.
  source: Python 3.12, Lib/_pyio.py

- for: [too-big, steady-growth, unclear-growth]
  frame: 'subprocess.py ?(_)communicate'
  cure: >
    This is a program's output, which capture_output, check_output and communicate() keep whole. Pass stdout= an open
    file, or read Popen.stdout line by line.
  source: Python 3.12, Lib/subprocess.py

- for: [multiplied-input, too-big]
  line: '@(list|tuple|array|DataFrame)(?(itertools.|it.)@(product|permutations|combinations)('
  cure: >
    This makes every combination at once, and their number multiplies. Loop over the iterator without making a list of
    it.
  source: https://docs.python.org/3/library/itertools.html

- is: loop
  frame:
    - asyncio/base_events.py run_forever
    - socketserver.py serve_forever
  source: Python 3.12, Lib/asyncio/base_events.py

- is: step
  frame:
    - json/__init__.py load
    - xml/etree/ElementTree.py parse
  source: Python 3.12, Lib/json/__init__.py
