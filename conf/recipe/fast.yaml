features: {kind: logmel_intensity, mel_bands: 64, cache: true}
model: {channels: 48, frequency_pools: [2, 2, 2, 2], time_pools: [5, 1, 1, 1], rnn_size: 96, rnn_layers: 1, head: vectors, head_size: null, activity_prior: 0.08}
loss: {direction: mse, direction_weight: 0.5}
augment: {random_crops: true, symmetries: true, gain_db: 6, mix_share: 0.25, stretch: 0.2, shift: 0.04, tilt_db: 6}
train: {epochs: 1, steps_per_epoch: 1000, patience: null, batch_size: 8, frames: 200, learning_rate: 4e-3, weight_decay: 0.05, schedule: cosine}
