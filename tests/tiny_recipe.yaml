# Trains in about a second. The low threshold makes even an untrained model detect something.
features: {kind: logmel_intensity, mel_bands: 16, window_seconds: 0.02}
model: {channels: 16, frequency_pools: [4, 2], time_pools: [5, 1], rnn_size: 16, rnn_layers: 1, head: vectors, head_size: 16, threshold: 0.25}
loss: {direction: mse, direction_weight: 1}
augment: {random_crops: true, symmetries: true, gain_db: 3}
train: {epochs: 2, steps_per_epoch: 6, patience: null, batch_size: 6, frames: 25, learning_rate: 0.02, schedule: cosine}
wandb: {mode: disabled}
