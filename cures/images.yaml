# Pillow and OpenCV.

- for: [steady-growth, unclear-growth]
  frame: PIL/Image*.py @(load|convert|copy)
  not-frame: '@(matplotlib|datasets)/*'
  priority: -1
  cure: >
    A decoded image takes up to 4 bytes a pixel, far more than its file. Keep the paths and open each image when it is
    needed, or shrink each with thumbnail() before you keep it.
  source: pillow 12.3.0, PIL/Image.py

- for: too-big
  frame: PIL/ImageFile.py load
  priority: -1
  cure: >
    A decoded image takes far more than its file. If it is a JPEG and a smaller one will do, call draft() before you use
    it, and it is decoded at a fraction of its size.
  source: pillow 12.3.0, PIL/Image.py

- for: [steady-growth, unclear-growth]
  frame:
    - cv2.*
    - libopencv_*
  line: [imread(, '.read()']
  priority: -1
  cure: >
    A decoded image or frame takes 3 bytes a pixel, far more than in its file. Handle each as it is read, and do not
    keep them all.
  source: https://docs.opencv.org/4.x/d8/dfe/classcv_1_1VideoCapture.html
  untested: checked against the source, but no failing job was run
