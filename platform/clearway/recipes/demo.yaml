# A small `default` network that learns plain daytime haze within minutes on two cores.
extends: default
network:
  options: {width: 16, blocks: 1, context_width: 64, context_depth: 1}
loss: {zoom: 0}
data: {size: 320, draws: 3, validation_share: 0.2}
synthesis:
  night: {share: 0}
  darkening: {share: 0}
  haze: {scattering: [0.12, 0.26], airlight: [0.75, 0.95], aerial_share: 0}
  weather: {share: 0, dark_share: 0}
  noise: {share: 0}
  jpeg: {share: 0}
  clear_share: 0
train: {steps: 400, batch: 8, crop: 96, ema: 0.95}
optimizer: {rate: 2.0e-3, warmup: 0.05}
validation: {rounds: 4}
