# Gated linear units in place of ReLU (Komatsu et al.).
model:
  activation: glu
