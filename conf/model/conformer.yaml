# The CRNN's convolution blocks, then Conformer layers in place of the recurrent ones.
model:
  rnn: conformer
