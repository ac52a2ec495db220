description: Gated linear units against ReLU
recipe: glu_paper
reference: CRNN
rows:
  CRNN: {model: crnn}
  GLU-CRNN: {model: glu_crnn}
