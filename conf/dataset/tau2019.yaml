# TAU Spatial Sound Events 2019 (Adavanne, Politis and Virtanen). Set dataset.audio_format=mic for the array format.
classes: [knock, drawer, clearthroat, phone, keysDrop, speech, keyboard, pageturn, cough, doorslam, laughter]
sample_rate: 48000
convention: n3d
labels: events
label_rate: 50
metric: dcase2019
scored_seconds: 60
folds:
  1: {train: [split3_*, split4_*], validate: [split2_*], test: [split1_*]}
  2: {train: [split4_*, split1_*], validate: [split3_*], test: [split2_*]}
  3: {train: [split1_*, split2_*], validate: [split4_*], test: [split3_*]}
  4: {train: [split2_*, split3_*], validate: [split1_*], test: [split4_*]}
  eval: {train: [split2_*, split3_*, split4_*], validate: [split1_*], test: [split0_*]}
groups:
  room: _ir(\d+)_
  overlap: _ov(\d+)_
