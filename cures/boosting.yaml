# XGBoost and LightGBM.

- for: too-big
  frame: xgboost/core.py __init__
  line: '[!e]DMatrix('
  cure: >
    A DMatrix is another full copy of the data. With tree_method="hist", a QuantileDMatrix keeps only its bins, which
    are far smaller.
  source: https://rdrr.io/cran/xgboost/man/xgb.QuantileDMatrix.from_iterator.html
  untested: XGBoost and LightGBM were not installed

- for: [too-big, unclear-growth]
  frame: 'lib_lightgbm* LightGBM::@(HistogramPool|*TreeLearner)*'
  cure: >
    LightGBM caches a histogram for each leaf, feature and bin. Cap that with histogram_pool_size={budget_mib} (in MB),
    or lower num_leaves.
  source: https://github.com/microsoft/LightGBM/commit/5c72f88b77f551ed38f83d7dcc242ef52d74702d
  untested: XGBoost and LightGBM were not installed
