# What `tune` searches for the cross-consistency network.
optimizer.rate: log(1e-4, 3e-3)
loss:
  first_step: log(0.05, 1)
  second_step: log(0.5, 8)
  invariance: log(1, 20)
  fusion: log(1, 20)
  exposure: log(0.1, 3)
synthesis:
  darkening.beta: {low: "uniform(0.3, 0.6)", high: "uniform(0.6, 1)"}
  darkening.gamma: {low: "uniform(1, 2)", high: "uniform(2, 3.5)"}
  haze.scattering: {low: "uniform(0.01, 0.15)", high: "uniform(0.15, 0.4)"}
  noise.shot.high: log(0.005, 0.06)
