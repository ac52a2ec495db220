description: The squeeze-excitation ratio of EleAttG-ACRNN
reference: se_ratio=4
base: {model: eleattg_acrnn}
axes:
  model.se_ratio: [1, 2, 4, 8, 16]
