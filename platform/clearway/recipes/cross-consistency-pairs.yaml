# The cross-consistency network with the losses that need only an input and its truth.
extends: cross-consistency
objective: cross-consistency-pairs
loss: {exposure: 0}  # It pulls against the truth.
train:
  view: {scale: [0.3, 1.0], stretch_share: 0.4}  # At one scale alone, it fails at the others.
