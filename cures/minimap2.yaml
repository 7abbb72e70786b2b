- is: cache
  program: minimap2 *
  source: man minimap2

- for: too-big
  program: minimap2 *
  not-program: '* *.mmi *'
  cure: >
    minimap2 holds the index of up to -I bases of the reference, and a batch of -K bases of reads. For a large
    reference, set -I to a fraction of its length and add --split-prefix tmp. Otherwise lower -K.
  source: man minimap2

- for: too-big
  program: minimap2 * *.mmi *
  cure: >
    minimap2 loads a prebuilt index in the parts that it was built with, and a batch of -K bases of reads. Build the
    index again with a smaller -I and map with --split-prefix tmp, or lower -K.
  source: man minimap2
  untested: no job was run into this
