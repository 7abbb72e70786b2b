- for: [steady-growth, unclear-growth]
  frame: matplotlib/*
  not-frame: matplotlib/animation.py
  not-near: '[!.]Figure('
  cure: >
    pyplot keeps every figure until it is closed, and a figure keeps all that was drawn on it. Call plt.close(fig) after
    you save each one, or clear the figure if you reuse it.
  source: matplotlib 3.11.2, matplotlib/pyplot.py

- for: [steady-growth, unclear-growth, too-big]
  frame: matplotlib/animation.py grab_frame
  priority: 1
  cure: >
    Some animation writers, such as pillow, keep every frame until the end. Pass writer="ffmpeg", which writes each as
    it comes.
  source: matplotlib 3.11.2, matplotlib/animation.py

- for: [steady-growth, unclear-growth]
  frame: matplotlib/animation.py _draw_frame
  cure: >
    If the animation's function plots anew for each frame, the axes keep all of the earlier plots. Update one artist
    with set_data, or call ax.clear() first.
  source: matplotlib 3.11.2, matplotlib/animation.py

- for: too-big
  frame:
    - matplotlib/image.py @(_make_image|set_data)
    - 'matplotlib/axes/_axes.py pcolor?(mesh)'
  priority: -1
  cure: >
    matplotlib makes several floating-point copies of an image, however few pixels the figure has. Plot a thinned array,
    such as a[::10, ::10].
  source: matplotlib 3.11.2, matplotlib/image.py

- for: too-big
  frame: matplotlib/backends/backend_agg.py __init__
  cure: >
    The canvas takes 4 bytes for each pixel, and has figsize times dpi of them each way. Lower dpi or figsize.
  source: matplotlib 3.11.2, matplotlib/backends/backend_agg.py
