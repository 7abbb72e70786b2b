- is: cache
  frame: libMagickCore* @(OpenPixelCache|GetImagePixelCache|GetImagePixelCache.*|QueueAuthenticPixel*)
  program: '@(magick|convert|montage|mogrify|composite)?(-im*) *'
  source: https://imagemagick.org/script/resources.php

- for: too-big
  frame: libMagickCore*
  program: '@(magick|convert|montage|mogrify|composite)?(-im*) *'
  cure: >
    ImageMagick holds every image and frame unpacked, and goes by the node's memory. Put -limit memory {budget_mib}MiB
    -limit map 0 before the inputs: it then keeps the rest on disk, in MAGICK_TEMPORARY_PATH.
  source: https://github.com/ImageMagick/ImageMagick/issues/327

- for: own-limit
  fact: imagemagick-cache
  cure: >
    The images do not fit in ImageMagick's limits for memory, map and disk together, or its temporary folder is full.
    identify -list resource shows the limits. -limit can raise them only as far as the site's policy.xml allows.
  source: https://github.com/ImageMagick/ImageMagick/issues/396
