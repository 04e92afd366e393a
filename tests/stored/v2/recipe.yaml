extends: null
name: demo
seed: 0
network:
  name: stored.network:Tiny
  options: {}
objective: default
loss: {l1: 1.0, log_error: 0.04, gradient: 0.5, zoom: 0.0, flat: 0.0}
data: {size: 32, draws: 1, validation_share: 0.2, split_by: photo, seed: 0}
depth: {kind: depth, model: null, marks: false}
synthesis:
  scene:
    share: 0.8
    gamma: [0.95, 1.5]
    saturation: [0.6, 1.15]
    tint: 0.08
    shade_share: 0.2
    overcast_share: 0.4
    depth_jitter: 0.35
    flatten_share: 0.55
  objects: {share: 0.0, near_share: 0.0}
  night:
    share: 0.0
    photos_under: 0.0
    brightness: 0.32
    ambient: [0.02, 0.4]
    airlight: [0.12, 0.5]
    glow: [0.0, 1.0]
  underexposure:
    share: 0.0
    exposure: [0.006666666666666667, 0.2]
    cast: 0.06
    window_share: 0.35
  darkening:
    share: 0.0
    alpha: [0.9, 1.0]
    beta: [0.5, 0.7]
    gamma: [1.5, 2.5]
  haze:
    scattering: [0.12, 0.26]
    airlight: [0.75, 0.95]
    aerial_share: 0.0
  weather:
    share: 0.0
    dark_share: 0.0
    thickness: [0.15, 2.2]
    airlight: [0.52, 0.98]
    tint: 0.11
    unevenness: 0.14
    patchy_share: 0.25
    distant_share: 0.22
    even_share: 0.3
    deep_share: 0.0
    lost_sky_share: 0.35
    blur: 0.4
    floor: 0.1
  ground_fog:
    share: 0.0
    density: [0.12, 1.1]
    airlight: [0.35, 0.97]
    daylight: 0.78
    gain: 4.0
    brightness: 0.82
  dense_fog:
    share: 0.0
    thickness: [1.5, 3.4]
    airlight: [0.52, 0.85]
  lens: {vignette_share: 0.0, speck_share: 0.0, drop_share: 0.0, flare_share: 0.0}
  noise:
    share: 0.0
    daylight: 0.25
    shot: [0.003, 0.025]
    read: [0.0002, 0.002]
  infrared:
    share: 0.0
    night_share: 0.0
    grain: [0.006, 0.06]
  sharpening:
    share: 0.0
    amount: [0.2, 1.2]
  overlays: {caption_share: 0.0, logo_share: 0.0, mask_share: 0.0, bar_share: 0.0}
  jpeg:
    share: 0.0
    quality: [0.55, 0.98]
  h264:
    share: 0.0
    qp: [18.0, 34.0]
  clear_share: 0.0
train:
  epochs: 200
  steps: 8
  batch: 4
  crop: 32
  fresh: false
  input: low_hazy
  target: clear
  view:
    scale: [0.4, 1.0]
    stretch_share: 0.6
    rotation: 6.0
    turn_share: 0.12
    flip_share: 0.5
  ema: 0.95
  checkpoint_every: 5
  precision: mixed
  compile_from: 3000
  memory_gb: 4.0
optimizer:
  kind: muon
  rate: 0.002
  betas: [0.9, 0.98]
  weight_decay: 0.2
  schedule: cosine
  halve_every: 0.15
  warmup: 0.05
  clip: 1.0
validation: {rounds: 2, limit: 2, synthesis: null}
