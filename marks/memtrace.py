"""Tells memtrace where the job is, so that its report can say "killed in epoch 12; each epoch gained 41 MiB".

    from memtrace import mark
    mark(f"epoch {epoch}")

Where the job is not traced, a mark does nothing. You may copy this file into your project.
"""

__all__ = ["mark"]

# A mark is a call of madvise with advice that only memtrace knows. The kernel would refuse it, and change nothing.
_ADVICE = 0x6D61726B
_MOST_BYTES = 256  # one more than memtrace keeps, so that it can show the cut

_is_heard = True
_madvise = None


def mark(text: object) -> None:
    """From now on the job is in `text`, such as "epoch 3". Any other object is taken as str() gives it."""
    global _is_heard, _madvise
    if not _is_heard:
        return
    if _madvise is None:
        try:
            import ctypes

            madvise = ctypes.PyDLL(None)["madvise"]  # keeps the GIL, which it would be slow to get back
        except (ImportError, OSError, AttributeError, TypeError):
            _is_heard = False
            return
        madvise.argtypes = (ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int)
        _madvise = madvise
    data = text if isinstance(text, bytes) else str(text)[:_MOST_BYTES].encode("utf-8", "backslashreplace")
    _is_heard = _madvise(data, len(data), _ADVICE) == 0
