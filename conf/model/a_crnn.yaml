# Krause and Kowalczyk's arborescent CRNN, on the papers' input.
features: {kind: magnitude_phase, window_seconds: 0.04, cache: false}
model:
  {network: arborescent, channels: 64, frequency_pools: [8, 8, 4], time_pools: [1, 1, 1], rnn_size: 64, rnn_layers: 2, head: angles}
loss: {direction: log_cosh, direction_weight: 50}
