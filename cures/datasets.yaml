# Hugging Face's datasets.

- for: [too-big, steady-growth, unclear-growth]
  frame: datasets/arrow_dataset.py _map_single
  priority: 1
  cure: >
    map holds 1000 examples at a time, before and after your function. If they are large, as images and audio are, lower
    writer_batch_size and batch_size.
  source: datasets 5.0.1, datasets/arrow_dataset.py

- for: [too-big, steady-growth, unclear-growth]
  frame: datasets/*
  line: keep_in_memory=True
  priority: 2
  cure: >
    With keep_in_memory=True the whole dataset is held in memory. Leave it out, and the data is read from a cache file
    as it is used.
  source: datasets 5.0.1, datasets/arrow_dataset.py

- for: too-big
  frame: datasets/arrow_dataset.py from_@(dict|list|pandas)
  priority: 1
  cure: >
    A Dataset from from_dict, from_list or from_pandas is a second copy in memory. Dataset.from_generator writes the
    examples to disk as they come, and reads them from there.
  source: datasets 5.0.1, datasets/arrow_dataset.py

- for: too-big
  frame: datasets/load.py load_dataset
  priority: 1
  cure: >
    Pass streaming=True to load_dataset, which reads the examples as you loop over them. If the data is one large JSON
    array, convert it to one record a line first.
  source: datasets 5.0.1, datasets/load.py

- for: many-workers
  frame:
    - datasets/arrow_dataset.py @(map|_map_single)
    - datasets/utils/py_utils.py iflatmap_unordered
  priority: 1
  cure: >
    Pass num_proc={fit}: that many fit under {limit}.
  source: datasets 5.0.1, datasets/arrow_dataset.py
