# The CRNN on magnitude and group delay. An approximation of Nustede et al., whose smoothing is unpublished.
features: {kind: magnitude_group_delay, window_seconds: 0.04, cache: false}
model: {frequency_pools: [8, 8, 4], time_pools: [1, 1, 1]}
