# Kong et al.'s nine-layer CNN, with its own features and loss.
features: {kind: logmel, mel_bands: 64}
model: {network: cnn9, channels: 64, head: angles, head_size: null}
loss: {direction: mae, direction_weight: 0.01}
