description: What each component of EleAttG-ACRNN adds to the CRNN
reference: CRNN
rows:
  CRNN: {model: crnn}
  ResSE-CRNN: {model: resse_crnn}
  ACB-CRNN: {model: acb_crnn}
  CG-CRNN: {model: cg_crnn}
  EleAttG-CRNN: {model: eleattg_crnn}
  EleAttG-ACRNN: {model: eleattg_acrnn}
