# What `tune` searches on a dataset that `adapt` made. loss.faint guards a gate that PSNR cannot see.
optimizer.rate: log(1e-4, 2e-3)
loss:
  log_error: log(0.01, 0.2)
  ssim: log(0.1, 3)
  shapes: log(0.3, 3)
