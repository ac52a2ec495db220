# Sony-TAu Realistic Spatial Soundscapes 2023, development set. Set dataset.audio_format=mic for the array format.
classes: [female_speech, male_speech, clapping, telephone, laughter, domestic_sounds, footsteps, door, music,
  instrument, water_tap, bell, knock]
sample_rate: 24000
convention: ambix
labels: frames
label_rate: 10
metric: dcase2023
audio_folders: ["{format}_dev"]
label_folders: [metadata_dev]
folds:
  # The official baseline validates on its test fold. Room 22 is held out of training instead: it has ten of the
  # classes, and each of them also occurs in another training room.
  1: {train: [fold3_*], validate: [fold3_room22_*], test: [fold4_*]}
groups:
  room: _room(\d+)_
