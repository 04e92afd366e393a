# What `tune` searches for the cross-consistency network on pairs.
optimizer.rate: log(1e-4, 3e-3)
loss:
  second_step: log(0.5, 8)
  invariance: log(1, 20)
  exposure: log(0.1, 3)
