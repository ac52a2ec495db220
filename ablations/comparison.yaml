description: EleAttG-ACRNN against the systems that its paper compares with
reference: CRNN
rows:
  CRNN: {model: crnn}
  CNN9: {model: cnn9}
  A-CRNN: {model: a_crnn}
  GED-CRNN: {model: ged_crnn}
  EleAttG-ACRNN: {model: eleattg_acrnn}
