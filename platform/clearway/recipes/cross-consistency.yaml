# The cross-consistency network with its paper's settings, trained on the stored images.
extends: null
network: {name: cross-consistency}
objective: cross-consistency
synthesis:
  darkening: {alpha: [0.9, 1.0], beta: [0.5, 0.7], gamma: [1.5, 2.5]}
  haze: {scattering: [0.1, 0.2], airlight: null}
train:
  epochs: 250
  batch: 16
  fresh: false
  view: {scale: [1.0, 1.0], stretch_share: 1.0, rotation: 10}
optimizer:
  rate: 1.0e-3
  betas: [0.5, 0.999]
