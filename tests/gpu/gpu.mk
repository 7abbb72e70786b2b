# Needs an NVIDIA GPU and nvcc, and for the last test a Python with a CUDA build of PyTorch.

GPU_PYTHON ?= python3

.PHONY: test-gpu
test-gpu: stage
	@nvidia-smi -L || { echo "test-gpu: no NVIDIA GPU was found. Run it on a GPU node." >&2; exit 1; }
	@command -v nvcc || { echo "test-gpu: nvcc is not on PATH. Load the CUDA toolkit." >&2; exit 1; }
	MEMTRACE_TEST_GPU=1 GPU_PYTHON="$(GPU_PYTHON)" MEMTRACE_BUILD="$(abspath $(BUILD))" \
		$(PYTHON) -m pytest tests/gpu/test_real_driver.py $(PYTEST_FLAGS)
