# An element-wise attention gate before each GRU.
model:
  rnn: eleattg
