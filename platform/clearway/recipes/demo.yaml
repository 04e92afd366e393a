# A small `default` network that learns plain daytime haze within minutes on two cores.
extends: default
network:
  options: {width: 16, blocks: 1, context_width: 64, context_depth: 1}
loss: {log_error: 0.04, zoom: 0, flat: 0}
depth: {marks: false}
data: {size: 320, draws: 3, validation_share: 0.2}
synthesis:
  objects: {share: 0, near_share: 0}
  night: {share: 0, photos_under: 0}
  underexposure: {share: 0}
  darkening: {share: 0}
  ground_fog: {share: 0}
  dense_fog: {share: 0}
  haze: {scattering: [0.12, 0.26], airlight: [0.75, 0.95], aerial_share: 0}
  weather: {share: 0, dark_share: 0}
  lens: {vignette_share: 0, speck_share: 0, drop_share: 0, flare_share: 0}
  noise: {share: 0}
  infrared: {share: 0, night_share: 0}
  sharpening: {share: 0}
  overlays: {caption_share: 0, logo_share: 0, mask_share: 0, bar_share: 0}
  jpeg: {share: 0}
  h264: {share: 0}
  clear_share: 0
train: {steps: 400, batch: 8, crop: 96, ema: 0.95}
optimizer: {rate: 2.0e-3, warmup: 0.05}
validation: {rounds: 4}
