# Context gating in place of ReLU.
model:
  activation: context_gate
