description: Each kind of augmentation alone, and all together
reference: None
base:
  augment:
    {symmetries: false, gain_db: 0, mix_share: 0, stretch: 0, shift: 0, tilt_db: 0, time_mask: 0, frequency_mask: 0}
rows:
  None: {}
  Symmetries: {augment.symmetries: true}
  Masks: {augment.time_mask: 0.05, augment.frequency_mask: 0.15}
  Tilt: {augment.tilt_db: 6}
  Shift and stretch: {augment.shift: 0.04, augment.stretch: 0.2}
  Mixing: {augment.mix_share: 0.25}
  All:
    augment:
      {symmetries: true, mix_share: 0.25, stretch: 0.2, shift: 0.04, tilt_db: 6, time_mask: 0.05, frequency_mask: 0.15}
