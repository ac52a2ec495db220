# For a GPU, or an hour of a CPU: `fast` made wider and longer, with stronger augmentation and averaging.
default_model: conformer
features: {kind: logmel_intensity, mel_bands: 64, cache: true}
model:
  channels: 64
  frequency_pools: [2, 2, 2, 2]
  time_pools: [5, 1, 1, 1]
  rnn_size: 128
  head: vectors
  head_size: null
  activity_prior: 0.08
  median_frames: 15
  average_symmetries: true
loss: {direction: mse, direction_weight: 0.25}
augment:
  random_crops: true
  symmetries: true
  gain_db: 10
  mix_share: 0.25
  stretch: 0.3
  shift: 0.06
  tilt_db: 8
  frequency_mask: 0.1
train:
  epochs: 2
  steps_per_epoch: 9000
  patience: null
  batch_size: 4
  frames: 400
  learning_rate: 1.5e-3
  weight_decay: 0.1
  weight_averaging: 0.999
  schedule: cosine
