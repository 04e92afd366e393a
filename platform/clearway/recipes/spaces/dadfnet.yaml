# What `tune` searches for DADFNet. loss.smooth_l1 stays put: the others are relative to it.
optimizer.rate: log(3e-5, 1e-3)
loss:
  frequency: log(0.1, 2)
  ms_ssim: log(0.1, 2)
  perceptual: log(0.002, 0.05)
  adversarial: log(0.0001, 0.005)
synthesis:
  haze.scattering: {low: "uniform(0.01, 0.15)", high: "uniform(0.15, 0.5)"}
  haze.airlight: {low: "uniform(0.5, 0.8)", high: "uniform(0.8, 1)"}
