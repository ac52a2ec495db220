base: {model: crnn}
rows:
  CRNN: {}
  Separable 3x3: {model.block: "separable.py:Separable"}
  Separable 5x5: {model.block: "separable.py:Separable", model.block_options: {kernel: 5}}
