# Fits a trained model to a camera's recordings. `clearway adapt` searches the fog's ranges.
extends: null
name: adapted
network: {name: default, options: {revision: 2}}
objective: adapt
data: {size: 576}
synthesis:
  darkening: {share: 0}
  ground_fog: {share: 0.8, gain: 6, daylight: 0.88, brightness: 0}
  weather: {share: 1, deep_share: 0, patchy_share: 0.1}
  objects: {share: 0.5}
  lens: {speck_share: 0.3, drop_share: 0.1}
  jpeg: {share: 0.5, quality: [0.75, 0.95]}
train:
  steps: 700
  batch: 8
  crop: 192
  fresh: false
  view: {scale: [0.8, 1.0]}
  ema: 0.98
  checkpoint_every: 100
validation: {rounds: 2}
optimizer:
  kind: muon
  rate: 6e-4
  betas: [0.9, 0.98]
  schedule: cosine
  warmup: 0.05
  clip: 1.0
