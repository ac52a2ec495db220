# Asymmetric convolution blocks.
model:
  conv: asymmetric
