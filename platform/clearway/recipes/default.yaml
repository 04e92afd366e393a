# Clearway's own network: one model for haze, fog, darkness and night that leaves clear photos alone.
extends: null
network: {name: default, options: {revision: 2}}
objective: default
loss: {log_error: 0.06, flat: 8}
depth: {marks: true}
synthesis:
  scene: {share: 0.8, gamma: [0.95, 1.5], saturation: [0.6, 1.15]}
  objects: {share: 0.25, near_share: 0.15}
  night: {share: 0.07, photos_under: 0.25, brightness: 0.32}
  underexposure: {share: 0.16}
  darkening: {share: 0.42}
  ground_fog: {share: 0.33}
  dense_fog: {share: 0.22}
  haze: {scattering: [0.05, 0.22], airlight: [0.7, 1.0], aerial_share: 0.85}
  weather: {share: 0.4, dark_share: 0.04, deep_share: 0}
  lens: {vignette_share: 0.15, speck_share: 0.17, drop_share: 0.08, flare_share: 0.5}
  noise: {share: 0.8, daylight: 0.25}
  infrared: {share: 0.05, night_share: 0.35}
  sharpening: {share: 0.15}
  overlays: {caption_share: 0.25, logo_share: 0.05, mask_share: 0.04, bar_share: 0.1}
  jpeg: {share: 0.25, quality: [0.55, 0.98]}
  h264: {share: 0.12}
  clear_share: 0.11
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
