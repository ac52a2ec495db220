description: Input features for FOA audio
reference: Magnitude and phase
# No row uses the cache, whose mixing is approximate, so that they differ in their features alone.
base: {features.cache: false, model.time_pools: [1, 1, 1], model.frequency_pools: [8, 8, 4]}
rows:
  Magnitude and phase: {features.kind: magnitude_phase}
  Magnitude and group delay: {features.kind: magnitude_group_delay}
  Log-mel: {features.kind: logmel, features.mel_bands: 64, model.frequency_pools: [4, 2, 2]}
  Log-mel and intensity: {features.kind: logmel_intensity, features.mel_bands: 64, model.frequency_pools: [4, 2, 2]}
