# Files that are mapped privately and then written to.

- for: too-big
  fact: written-file
  priority: 2
  cure: >
    Each page that is written becomes a copy in RAM, and stays as long as the mapping. Work on one piece at a time and
    unmap it, or map a copy of the file shared, so that changes go to the disk.
  source: Linux man-pages, mmap(2)

- for: too-big
  fact: written-file
  frame: numpy/*/memmap.py __new__
  priority: 2
  cure: >
    With mode "c", each page that is written becomes a copy in RAM. Open a copy of the file with "r+", so that changes
    go to the disk, or open it with "r" and change one piece at a time.
  source: numpy 2.5.4, numpy/_core/memmap.py
