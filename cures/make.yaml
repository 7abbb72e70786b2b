- for: many-workers
  starter: '?(g)make *'
  cure: >
    make ran these side by side. Try make -j{fit}; -j without a number sets no bound at all.
  source: make --help
