# Hugging Face's transformers and tokenizers.

- is: loop
  frame: transformers/trainer.py _inner_training_loop
  source: transformers 5.17.0, transformers/trainer.py
  untested: checked against the source, but no failing job was run

- is: step
  frame:
    - transformers/modeling_utils.py from_pretrained
    - transformers/generation/utils.py generate
  source: transformers 5.17.0, transformers/modeling_utils.py

- for: too-big
  frame:
    - transformers/modeling_utils.py from_pretrained
    - transformers/core_model_loading.py
  priority: 1
  cure: >
    In float32 the weights take 4 bytes each. If that is how they are loaded, pass dtype=torch.bfloat16 (torch_dtype= in
    older releases) to from_pretrained, which halves that.
  source: transformers 5.17.0, transformers/modeling_utils.py

- for: too-big
  frame:
    - transformers/modeling_utils.py from_pretrained
    - transformers/core_model_loading.py
  line: 'dtype=?(torch.|"|'')@(bfloat16|float16|half)?("|'')@(,|\))'
  priority: 2
  cure: >
    Even at 16 bits the weights take 2 GB for each billion parameters. If they are meant for a GPU, pass
    device_map="auto", which loads them straight onto it. If not, ask for that much memory.
  source: transformers 5.17.0, transformers/modeling_utils.py
  untested: checked against the source, but no failing job was run

- for: too-big
  frame: transformers/generation/utils.py generate
  priority: 1
  cure: >
    generate() keeps a cache for every token of every prompt and beam. Give it fewer prompts at a time, or lower
    max_new_tokens.
  source: transformers 5.17.0, transformers/generation/configuration_utils.py

- for: [too-big, steady-growth, unclear-growth]
  frame: transformers/trainer.py @(evaluation|prediction)_loop
  priority: 2
  cure: >
    Trainer keeps the logits of the whole evaluation set for compute_metrics. Give it preprocess_logits_for_metrics, a
    function that cuts them down to what you need, such as their argmax.
  source: transformers 5.17.0, transformers/trainer.py

- for: too-big
  frame: transformers/trainer.py training_step
  not-frame: torch/optim/*
  cure: >
    Lower the batch size, per_device_train_batch_size, and raise gradient_accumulation_steps by the same factor to keep
    the same result.
  source: transformers 5.17.0, transformers/training_args.py

- for: too-big
  frame:
    - transformers/tokenization_utils* @(__call__|*encode_plus)
    - tokenizers.*.so
  not-frame: datasets/*
  not-line: '.train'
  cure: >
    The tokenizer keeps several lists for each token of all the texts in a call. Give it a thousand texts or so at a
    time, and keep only the input_ids.
  source: transformers 5.17.0, transformers/tokenization_utils_base.py
