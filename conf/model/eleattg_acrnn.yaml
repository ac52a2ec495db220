# The EleAttG paper's full model.
model:
  conv: asymmetric
  activation: context_gate
  se_ratio: 4
  rnn: eleattg
