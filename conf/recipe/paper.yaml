# The EleAttG-ACRNN paper: the DCASE 2019 baseline's input, sizes and loss.
features: {kind: magnitude_phase, frame_rate: 50, window_seconds: 0.04}
model: {channels: 64, frequency_pools: [8, 8, 4], time_pools: [1, 1, 1], rnn_size: 128, head: angles, head_size: 128}
loss: {direction: mse, direction_weight: 50}
train: {epochs: 100, patience: 20, batch_size: 16, frames: 128, learning_rate: 1e-4}
