- for: multiplied-input
  frame: _multiarray_umath* @(ufunc_generic_*|PyUFunc_GenericFunction*)
  not-frame: '@(pandas|scipy|sklearn|xarray|dask|matplotlib|numpy)/*'
  not-line: ['@(matmul|outer)(', '[[:alnum:]) ]@']
  priority: -1
  cure: >
    If you did not expect so large a result, check the shapes: (N, 1) with (N,) is broadcast to (N, N), and .ravel() on
    the first mends that. If you do want every pair, work on a block of rows at a time.
  source: numpy 2.5.4, numpy/_core/_add_newdocs.py

- for: multiplied-input
  frame: _multiarray_umath*
  line: '[[:alnum:])]?( )[-+/<>]?( )[[:alpha:](]'
  not-frame:
    - '*/*'
    - _@(generator|common|bounded_integers).*
    - mtrand.*
  not-line: '@(zeros|empty|ones|full|array|arange|fromfile|frombuffer|repeat|astype|copy|concatenate|dot)?(_like)('
  priority: -2
  cure: >
    If you did not expect so large a result, check the shapes: (N, 1) with (N,) is broadcast to (N, N), and .ravel() on
    the first mends that. If you do want every pair, work on a block of rows at a time.
  source: numpy 2.5.4, numpy/_core/_add_newdocs.py
  untested: checked against the source, but no failing job was run

- for: multiplied-input
  frame: _multiarray_umath*
  line: ['\[*@(None|newaxis)*\]', outer(]
  not-line: '=?( )@(np|numpy).@(zeros|empty|ones|full|load|random.*)('
  not-frame: '@(pandas|scipy|sklearn|dask|matplotlib)/*'
  cure: >
    Broadcasting makes a value for every pair of rows, all at once. Work on a block of rows at a time, and keep only
    what you need of each block.
  source: numpy 2.5.4, numpy/_core/_add_newdocs.py

- for: [multiplied-input, too-big]
  frame: numpy/lib/*function_base*.py meshgrid
  line: meshgrid(
  cure: >
    meshgrid makes a full grid for each coordinate. With sparse=True it makes thin arrays that broadcast to the same
    result.
  source: numpy 2.5.4, numpy/lib/_function_base_impl.py

- for: [multiplied-input, too-big]
  frame:
    - numpy/linalg/*linalg.py svd
    - scipy/linalg/*decomp_svd.py svd
  line: svd(
  not-near: [full_matrices=@(False|0), compute_uv=False]
  cure: >
    By default svd makes a square matrix as large as the longer side of its input. Pass full_matrices=False.
  source: numpy 2.5.4, numpy/linalg/_linalg.py

- for: multiplied-input
  frame: numpy/lib/*function_base*.py cov
  line: '@(cov|corrcoef)('
  not-near: rowvar
  not-frame: pandas/*
  cure: >
    cov and corrcoef take each row for a variable, and make a value for every pair of rows. If your variables are the
    columns, pass rowvar=False.
  source: numpy 2.5.4, numpy/lib/_function_base_impl.py

- for: too-big
  frame: numpy/lib/*npyio*.py genfromtxt
  cure: >
    genfromtxt holds every value as a Python object before it makes the array, which takes many times the array's size.
    If no values are missing, np.loadtxt does without that.
  source: numpy 2.5.4, numpy/lib/_npyio_impl.py

- for: too-big
  frame: numpy/lib/*npyio*.py loadtxt
  cure: >
    loadtxt keeps every column, at 8 bytes a value unless told. Pass usecols= for those that you need, or
    dtype=np.float32.
  source: numpy 2.5.4, numpy/lib/_npyio_impl.py

- for: too-big
  frame: numpy/lib/*npyio*.py load
  priority: -1
  cure: >
    np.load reads the whole array. With mmap_mode="r" it reads from disk only the parts that you use.
  source: numpy 2.5.4, numpy/lib/_npyio_impl.py

- for: too-big
  frame: numpy/lib/*npyio*.py __getitem__
  priority: -1
  cure: >
    An array in an .npz file is always read whole. Save it by itself with np.save, and open that with np.load(path,
    mmap_mode="r").
  source: numpy 2.5.4, numpy/lib/_npyio_impl.py

- for: too-big
  frame: _multiarray_umath*
  line: fromfile(
  cure: >
    fromfile reads the whole file. np.memmap(path, dtype=..., mode="r") gives the same array, and reads from disk only
    the parts that you use.
  source: numpy 2.5.4, numpy/_core/memmap.py

- for: too-big
  frame: _multiarray_umath*
  line: '@(np|numpy).@(concatenate|concat|stack|vstack|hstack|column_stack|append)('
  not-frame:
    - '@(pandas|scipy|sklearn|xarray|dask|h5py)/*'
    - numpy/lib/*npyio*.py
  priority: -1
  cure: >
    Joining arrays needs the pieces and the result at once, which is twice the data. Make the result first with
    np.empty, and write each piece into it as it is made.
  source: numpy 2.5.4, numpy/_core/shape_base.py

- for: [steady-growth, unclear-growth]
  frame: _multiarray_umath*
  line: '=?( )@(np|numpy).@(concatenate|concat|vstack|hstack|append)('
  priority: -1
  cure: >
    If this adds to the same array each round, it copies all of it each time, and needs twice its size. Make the array
    once at its full size and fill it, or write the pieces to disk.
  source: numpy 2.5.4, numpy/lib/_function_base_impl.py

- for: [steady-growth, unclear-growth]
  frame: _multiarray_umath*
  fact: one-allocation
  near: '@(.append(|\] = |\]=)*[[:alnum:]_)]\[*:*\]'
  not-frame: '@(pandas|matplotlib|xarray|dask)/*'
  priority: -3
  cure: >
    If you keep only a slice of each array, that slice is a view and keeps the whole array alive. Keep a .copy() of the
    slice.
  source: numpy 2.5.4, numpy/_core/_add_newdocs.py

- for: too-big
  frame: _multiarray_umath*
  line: '@(np|numpy).@(zeros|empty)('
  not-frame: '@(pandas|scipy|sklearn|xarray|dask)/*'
  priority: -2
  cure: >
    An array from np.zeros or np.empty takes memory only as it is filled, so the kill comes later than this line. Give
    it a smaller dtype or fewer rows, or keep it on disk with np.memmap.
  source: numpy 2.5.4, numpy/_core/memmap.py

- for: too-big
  frame: _multiarray_umath*
  line: '@(np|numpy).'
  not-frame: '@(pandas|scipy|sklearn|xarray|dask|torch|h5py|matplotlib|numba)/*'
  not-line: '@(float32|float16|int8|int16|bool)'
  priority: -4
  cure: >
    Work on a block of the array at a time. If it is float64, NumPy's default, and 7 digits are enough, dtype=np.float32
    halves it.
  source: numpy 2.5.4, numpy/_core/memmap.py

- for: table-copies
  frame: _multiarray_umath*
  not-frame: '@(pandas|xarray|scipy|sklearn)/*'
  priority: -4
  cure: >
    Each step makes a new array while the old one still has a name. Work in place (a *= b, or out=a), or del each array
    once it is used.
  source: numpy 2.5.4, numpy/_core/_add_newdocs.py

- is: step
  frame: numpy/lib/*npyio*.py @(loadtxt|genfromtxt)
  source: numpy 2.5.4, numpy/lib/_npyio_impl.py

- for: too-big
  frame: _multiarray_umath* PyDataMem_UserNEW_ZEROED
  and-frame: _multiarray_umath* array_?(as|asany)array
  line: '@(np|numpy).?(as)array('
  not-line: object
  cure: >
    If these are strings, NumPy gives each the room of the longest, at 4 bytes a character. Pass dtype=object.
  source: https://github.com/numpy/numpy/issues/24822
