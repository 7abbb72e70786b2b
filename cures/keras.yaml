# TensorFlow and Keras.

- is: loop
  frame: '*keras/*/train@(er|ing).py fit'
  source: https://github.com/tensorflow/tensorflow/issues/54299
  untested: TensorFlow and Keras were not installed

- for: [steady-growth, unclear-growth]
  frame: '*keras/* predict'
  cure: >
    model.predict is not meant to be called in a loop, and can keep memory from each call. For one batch, call model(x,
    training=False).
  source: https://github.com/tensorflow/tensorflow/issues/44711
  untested: TensorFlow and Keras were not installed

- for: [steady-growth, unclear-growth]
  frame: '*keras/*'
  near: [Sequential(, Model(, _model(, '.compile(']
  priority: -1
  cure: >
    If you make a model in each round, Keras keeps state from every one of them. Call keras.backend.clear_session()
    before you make the next.
  source: https://tensorflow.org/api_docs/python/tf/keras/backend/clear_session
  untested: TensorFlow and Keras were not installed

- for: [steady-growth, unclear-growth, too-big]
  frame: '*tensorflow* tensorflow::data::Shuffle*'
  priority: 1
  cure: >
    Dataset.shuffle holds buffer_size whole elements in memory. Use a smaller buffer, or shuffle the file names before
    they are read.
  source: https://github.com/tensorflow/tensorflow/issues/32376
  untested: TensorFlow and Keras were not installed

- for: too-big
  frame: tensorflow/python/framework/constant_op.py convert_to_eager_tensor
  priority: -1
  cure: >
    TensorFlow makes its own copy of an array that it is given. Feed it a batch at a time, as from
    tf.data.Dataset.from_generator.
  source: https://github.com/tensorflow/tensorflow/issues/44711
  untested: TensorFlow and Keras were not installed
