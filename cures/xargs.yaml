- for: many-workers
  starter: xargs *
  cure: >
    xargs ran these side by side. Try xargs -P {fit}.
  source: man xargs
