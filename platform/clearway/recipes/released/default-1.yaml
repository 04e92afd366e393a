# The default recipe under which runs of format 1 began. They resume with these values.
extends: null
network: {name: default}
objective: default
synthesis:
  scene: {share: 0.85}
  night: {share: 0.13}
  darkening: {share: 0.44}
  haze: {scattering: [0.05, 0.22], airlight: [0.7, 1.0], aerial_share: 0.85}
  weather: {share: 0.55, dark_share: 0.06}
  noise: {share: 0.8, daylight: 0.2}
  jpeg: {share: 0.35}
  clear_share: 0.08
train:
  steps: 21000
  batch: 32
  view: {scale: [0.4, 1.0], stretch_share: 0.6, rotation: 6, turn_share: 0.12}
  checkpoint_every: 2000
optimizer:
  kind: muon
  rate: 1.5e-3
  betas: [0.9, 0.98]
  weight_decay: 0.2
  schedule: cosine
  warmup: 0.03
  clip: 1.0
