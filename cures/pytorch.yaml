- is: step
  frame:
    - torch/nn/modules/module.py _*call_impl
    - torch/autograd/__init__.py @(backward|grad)
    - torch/serialization.py load
  source: torch 2.13.0, torch/nn/modules/module.py

- is: loop
  frame: torch/utils/data/_utils/worker.py _worker_loop
  source: torch 2.13.0, torch/utils/data/_utils/worker.py

- for: too-big
  frame:
    - torch/nn/modules/module.py _*call_impl
    - torch/autograd/__init__.py @(backward|grad)
  priority: -1
  cure: >
    What a pass through the model takes grows with the batch. Lower the batch size; in training, add up the gradients of
    several small batches to keep the same result.
  source: torch 2.13.0, torch/nn/modules/module.py

- for: too-big
  frame: torch/nn/modules/module.py _*call_impl
  near: ['.eval()', 'def ?(_)@(eval|valid|predict|infer|embed|extract)']
  not-near: [no_grad, inference_mode, set_grad_enabled, backward(]
  not-frame:
    - torch/utils/_contextlib.py decorate_*
    - '*lightning*/loops/*'
    - transformers/trainer.py
  cure: >
    If this pass needs no gradients, put it under torch.no_grad(): model.eval() alone still keeps every layer's output.
    If it is there already, lower the batch size.
  source: torch 2.13.0, torch/autograd/grad_mode.py

- for: too-big
  frame: 'torch/optim/adam?(w).py _init_group'
  cure: >
    Adam keeps two more tensors for each parameter that it trains, so training takes four times the model's size. Freeze
    the layers that need no training (requires_grad_(False)), or ask for that much.
  source: torch 2.13.0, torch/optim/adam.py

- for: too-big
  frame: torch/serialization.py load
  priority: -1
  cure: >
    torch.load reads the whole file into memory. With mmap=True (PyTorch 2.1 or later), tensors are read from disk as
    they are used.
  source: torch 2.13.0, torch/serialization.py

- for: too-big
  frame: libtorch*
  line: torch.@(cat|concat|stack|vstack)(
  not-frame:
    - torch/nn/modules/module.py _*call_impl
    - torch/utils/data/_utils/*
  cure: >
    Joining tensors needs the pieces and the result at once, which is twice the data. Make the result first with
    torch.empty, and write each piece into it as it is made.
  source: torch 2.13.0, torch/_torch_docs.py

- for: [multiplied-input, too-big]
  frame: torch/functional.py cdist
  cure: >
    cdist makes a distance for every pair of rows. Call it on a block of rows at a time (x.split(N)), and keep only what
    you need of each block.
  source: torch 2.13.0, torch/functional.py

- for: too-big
  frame: torch/utils/data/_utils/collate.py
  cure: >
    These are batches that a DataLoader is putting together. Lower the batch size: each worker holds prefetch_factor
    batches (2 unless told) ahead of time.
  source: torch 2.13.0, torch/utils/data/dataloader.py

- for: too-big
  frame: torch/nn/@(init.py|modules/*.py) @(__init__|reset_parameters)
  priority: -3
  cure: >
    These are the model's own weights. If they are about to be replaced by a checkpoint, build the model under
    torch.device("meta") and use load_state_dict(..., assign=True), so that they are held only once.
  source: torch 2.13.0, torch/nn/modules/module.py

- for: shared-memory
  fact: tensors
  cure: >
    These are tensors shared between processes, such as batches that a DataLoader has prepared: lower num_workers,
    prefetch_factor or the batch size.
  source: torch 2.13.0, torch/utils/data/dataloader.py

- for: [steady-growth, unclear-growth]
  frame: libtorch*
  fact: shared-memory
  priority: 1
  cure: >
    A batch from a DataLoader's workers stays in shared memory as long as anything refers to it, and a slice of it does.
    Keep a .clone() of the part that you need.
  source: https://docs.pytorch.org/docs/stable/multiprocessing.html
  untested: checked against the source, but no failing job was run

- for: [steady-growth, unclear-growth]
  frame: libtorch*
  fact: several-allocations
  not-near: [no_grad, inference_mode]
  not-frame:
    - torch/utils/_contextlib.py decorate_*
    - '*lightning*/loops/@(evaluation|prediction)_loop.py'
    - torch/utils/data/*
  cure: >
    If you keep or add up a loss or an output, it keeps its autograd graph too: keep .item() or .detach() of it, or use
    torch.no_grad().
  source: https://docs.pytorch.org/docs/stable/notes/faq.html

- for: [steady-growth, unclear-growth]
  frame: libtorch*
  near: '@(retain|create)_graph=True'
  priority: 1
  cure: >
    With retain_graph or create_graph, backward() leaves the graph alive, and any tensor that is carried into the next
    step keeps it. Carry over only .detach() of such tensors, and drop the option if you can.
  source: torch 2.13.0, torch/autograd/__init__.py

- for: [steady-growth, unclear-growth]
  frame: libtorch*
  near: '[[:alnum:]_)]\[@(:|...,|*[0-9]:|*, :|*,:)'
  priority: -1
  cure: >
    If you keep only a slice of each tensor, that slice is a view and keeps the whole tensor alive. Keep a .clone() of
    the slice.
  source: torch 2.13.0, torch/_tensor_docs.py

- for: [steady-growth, unclear-growth]
  frame: torch/nn/modules/module.py _*call_impl
  near: ['.append(', '.extend(', '+=']
  priority: -2
  cure: >
    The model's output is kept from every batch. Reduce each to what you need (a number from .item(), say), or write it
    to disk as you go.
  source: torch 2.13.0, torch/autograd/grad_mode.py

- for: steady-growth
  frame: libtorch*
  not-near: ['.append(', '.extend(']
  priority: -3
  cure: >
    Something still refers to these tensors. If no list or dict of yours keeps them, they may be in a reference cycle,
    which Python frees late: call gc.collect() after each batch.
  source: https://github.com/Lightning-AI/pytorch-lightning/issues/19398
  untested: checked against the source, but no failing job was run

- for: many-workers
  frame:
    - torch/utils/data/_utils/worker.py _worker_loop
    - torch/utils/data/dataloader.py _try_get_data
  not-command: [torchrun *, '* torch.distributed.@(run|launch) *', '*/torchrun *']
  priority: 1
  cure: >
    Give the DataLoader num_workers={fit}: that many fit under {limit}. Each worker has its own copy of the dataset
    object, and prefetch_factor batches.
  source: torch 2.13.0, torch/utils/data/dataloader.py

- for: many-workers
  command: [torchrun *, '* torch.distributed.@(run|launch) *', '*/torchrun *']
  cure: >
    Each rank is a process that loads its own copy of the data and the model, and {fit} would fit under {limit}. Have
    each rank load only its share of the data, or ask for {workers} times what one needs.
  source: torch 2.13.0, torch/distributed/run.py

- for: many-workers
  command: '*torch/_inductor/compile_worker*'
  priority: 2
  cure: >
    These are torch.compile's workers, of which it starts one for each CPU. Set TORCHINDUCTOR_COMPILE_THREADS=1.
  source: torch 2.13.0, torch/_inductor/config.py
  untested: checked against the source, but no failing job was run
