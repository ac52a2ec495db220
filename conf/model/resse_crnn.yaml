# Residual squeeze-excitation in each block.
model:
  se_ratio: 4
