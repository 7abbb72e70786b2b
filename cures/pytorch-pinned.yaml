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

- for: pinned-memory
  fact: tensors-may-be-exact
  not-setting: PYTORCH_*ALLOC_CONF=*pinned_max_*
  priority: 1
  cure: >
    From PyTorch 2.13, set PYTORCH_ALLOC_CONF=pinned_max_round_threshold_mb:1,pinned_max_cached_size_mb:64, so that
    large blocks are neither rounded nor cached. Before, call torch._C._host_emptyCache().
  source: torch 2.13.0, ATen/core/CachingHostAllocator.h
  untested: the real PyTorch accepts the setting, but it was not run on a GPU

- for: pinned-memory
  fact: tensors-may-be-exact
  and-fact: batches
  not-setting: PYTORCH_*ALLOC_CONF=*pinned_max_*
  priority: 1
  cure: >
    From PyTorch 2.13, set PYTORCH_ALLOC_CONF=pinned_max_round_threshold_mb:1,pinned_max_cached_size_mb:64, so that
    large batches are neither rounded nor cached. Or lower num_workers, or set pin_memory=False.
  source: torch 2.13.0, ATen/core/CachingHostAllocator.h
  untested: the real PyTorch accepts the setting, but it was not run on a GPU
