- for: pinned-memory
  fact: tensors
  cure: >
    PyTorch keeps freed pinned blocks in a cache, so the line named is the first that needed them;
    torch._C._host_emptyCache() gives them back. Pin only the tensors that are about to be copied, and not a whole data
    set.
  source: PyTorch, aten/src/ATen/core/CachingHostAllocator.h

- for: pinned-memory
  fact: tensors
  and-fact: batches
  cure: >
    PyTorch keeps freed pinned blocks in a cache, so the line named is the first that needed them;
    torch._C._host_emptyCache() gives them back. Lower the DataLoader's batch size, num_workers or prefetch_factor, or
    set pin_memory=False.
  source: PyTorch, aten/src/ATen/core/CachingHostAllocator.h
