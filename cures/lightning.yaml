- is: loop
  frame: '@(pytorch_lightning|lightning/pytorch)/loops/fit_loop.py @(run|advance)'
  source: pytorch-lightning 2.6.6, pytorch_lightning/loops/fit_loop.py
  untested: checked against the source, but no failing job was run

- for: [steady-growth, unclear-growth]
  frame: '@(pytorch_lightning|lightning/pytorch)/loops/prediction_loop.py'
  cure: >
    Trainer.predict keeps all that predict_step returns: write it out there, and pass return_predictions=False. If you
    return little, the tensors may be in a reference cycle, which gc.collect() after each batch frees.
  source: pytorch-lightning 2.6.6, pytorch_lightning/trainer/trainer.py

- for: [steady-growth, unclear-growth, too-big]
  frame: torchmetrics/metric.py @(wrapped_func|forward)
  priority: 1
  cure: >
    Some metrics, such as AUROC without thresholds=, keep every prediction until they are reset. Call the metric's
    reset() after each epoch.
  source: torchmetrics 1.9.0, torchmetrics/metric.py
  untested: checked against the source, but no failing job was run

# Such a metric often keeps the very tensors that it was given, so none of its own frames is on their stack.
- for: [steady-growth, unclear-growth]
  frame: libtorch*
  near: '@([Mm]etric|auc|auroc)*([[:alnum:]_]).update('
  priority: 1
  cure: >
    Some metrics, such as AUROC without thresholds=, keep every prediction that update() is given. Pass thresholds=, or
    call the metric's reset() after each epoch.
  source: torchmetrics 1.9.0, torchmetrics/metric.py
