# What `tune` searches for the `default` objective. loss.l1 stays put: the others are relative to it.
optimizer.rate: log(1e-4, 4e-3)
loss:
  log_error: log(0.01, 0.2)
  gradient: log(0.1, 2)
  flat: log(1, 30)
  zoom: log(0.05, 1)
synthesis:
  scene.share: uniform(0, 1)
  night.share: uniform(0, 0.3)
  underexposure.share: uniform(0, 0.4)
  darkening.share: uniform(0, 0.6)
  ground_fog.share: uniform(0, 0.8)
  dense_fog.share: uniform(0, 0.4)
  haze.scattering: {low: "uniform(0.01, 0.15)", high: "uniform(0.15, 0.5)"}
  haze.airlight: {low: "uniform(0.5, 0.8)", high: "uniform(0.8, 1)"}
  weather.share: uniform(0, 1)
  weather.thickness: {low: "log(0.05, 0.8)", high: "log(0.8, 4)"}
  weather.airlight: {low: "uniform(0.4, 0.75)", high: "uniform(0.75, 1)"}
  weather.tint: uniform(0, 0.2)
  noise.share: uniform(0, 1)
