format_version: 1
data: null
recipe: small
fold: '1'
seed: 0
dataset:
  name: demo
  classes:
  - knock
  - drawer
  - clearthroat
  - phone
  - keysDrop
  - speech
  - keyboard
  - pageturn
  - cough
  - doorslam
  - laughter
  sample_rate: 24000
  audio_format: foa
  convention: n3d
  labels: events
  label_rate: 50
  metric: dcase2019
  scored_seconds: 20
  audio_folders:
  - '{format}_dev'
  - '{format}_eval'
  label_folders:
  - metadata_dev
  - metadata_eval
  folds:
    '1':
      train:
      - split3_ir0_*
      validate:
      - split2_ir0_ov1_*
      test:
      - split1_ir0_ov1_*
    '2':
      train:
      - split4_*
      - split1_*
      validate:
      - split3_*
      test:
      - split2_*
    '3':
      train:
      - split1_*
      - split2_*
      validate:
      - split4_*
      test:
      - split3_*
    '4':
      train:
      - split2_*
      - split3_*
      validate:
      - split1_*
      test:
      - split4_*
    eval:
      train:
      - split2_*
      - split3_*
      - split4_*
      validate:
      - split1_*
      test:
      - split0_*
  groups:
    room: _ir(\d+)_
    overlap: _ov(\d+)_
features:
  kind: logmel_intensity
  options: {}
  frame_rate: 50
  window_seconds: 0.02
  mel_bands: 8
  cache: false
model:
  name: cg_crnn
  network: crnn
  conv: square
  activation: context_gate
  se_ratio: null
  block: null
  block_options: {}
  rnn: gru
  rnn_options: {}
  channels: 4
  frequency_pools:
  - 4
  time_pools:
  - 5
  rnn_size: 4
  rnn_layers: 1
  head: vectors
  head_size: null
  activity_prior: null
  threshold: 0.15
  median_frames: 1
  average_symmetries: false
loss:
  direction: mse
  direction_weight: 1.0
augment:
  random_crops: false
  symmetries: false
  gain_db: 0.0
  mix_share: 0.0
  stretch: 0.0
  shift: 0.0
  tilt_db: 0.0
  time_mask: 0.0
  frequency_mask: 0.0
train:
  epochs: 50
  steps_per_epoch: 20
  patience: null
  batch_size: 4
  frames: 50
  learning_rate: 0.03
  weight_decay: 0.0
  weight_averaging: null
  schedule: constant
  precision: auto
  ranks: 1
  workers: null
wandb:
  mode: disabled
  project: seldlab
  entity: null
  timeout_seconds: 60
slurm:
  partition: null
  account: null
  time: '24:00:00'
  memory: null
  cpus: 4
  parallelism: 64
  max_requeues: 20
  wait: true
