# The GLU-CRNN paper: the same input and sizes, with a loss on the sphere. It gives no learning rate or loss weight.
features: {kind: magnitude_phase, frame_rate: 50, window_seconds: 0.04}
model: {channels: 64, frequency_pools: [8, 8, 4], time_pools: [1, 1, 1], rnn_size: 128, head: angles, head_size: 128}
loss: {direction: great_circle, direction_weight: 50}
train: {epochs: 250, patience: null, batch_size: 32, frames: 128, learning_rate: 1e-3}
