- is: step
  frame: torch/nn/modules/module.py _*call_impl
  source: https://docs.pytorch.org/docs/stable/generated/torch.nn.Module.html

- for: shared-memory
  fact: tensors
  cure: >
    These are tensors shared between processes, such as batches that a DataLoader has prepared: lower num_workers,
    prefetch_factor or the batch size.
  source: https://docs.pytorch.org/docs/stable/data.html

- for: steady-growth
  frame: libtorch*
  fact: shared-memory
  priority: 1
  cure: >
    A batch from a DataLoader's workers stays in shared memory as long as anything refers to it, and a slice of it does.
    Keep a .clone() of the part that you need.
  source: https://docs.pytorch.org/docs/stable/multiprocessing.html

- for: steady-growth
  frame: libtorch*
  fact: several-allocations
  not-near: [no_grad, inference_mode]
  cure: >
    A tensor that is kept keeps its autograd graph too: keep .item() or .detach() of it, or use torch.no_grad().
  source: https://docs.pytorch.org/docs/stable/notes/faq.html

- is: loop
  frame: torch/utils/data/_utils/worker.py _worker_loop
  source: https://github.com/pytorch/pytorch/blob/main/torch/utils/data/_utils/worker.py
