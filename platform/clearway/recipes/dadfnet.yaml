# DADFNet with its paper's settings: haze alone, drawn afresh each time a photo is seen.
extends: null
network: {name: dadfnet}
objective: dadfnet
synthesis:
  darkening: {share: 0}
  haze: {scattering: [0.08, 0.3], airlight: [0.7, 1.0]}
  noise: {share: 0}
train:
  epochs: 200
  batch: 4
  view: {turn_share: 0.75}
optimizer:
  rate: 1.0e-4
  schedule: halving
  halve_every: 0.15  # 30 of 200 epochs
