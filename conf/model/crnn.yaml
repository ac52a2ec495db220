# The DCASE 2019 baseline's network: every switch is off.
model:
  conv: square
  activation: relu
  se_ratio: null
  rnn: gru
