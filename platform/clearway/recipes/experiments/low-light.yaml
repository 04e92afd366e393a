# The low-light paper's Table 4, and its Tables 1 to 3 in kind.
dataset: cross-consistency
settings: {train.batch: 16, train.fresh: true, data.draws: 4}
runs:
  dehaze-first: {recipe: cross-consistency, network.options.variant: dehaze-first}
  enhance-first: {recipe: cross-consistency, network.options.variant: enhance-first}
  no-fusion: {recipe: cross-consistency, network.options.variant: no-fusion}
  cross-consistency: {recipe: cross-consistency}
  no-exposure-loss: {recipe: cross-consistency, loss.exposure: 0}
  dadfnet: {recipe: dadfnet}
  default: {recipe: default}
parts:
  enhancer-of-haze: {recipe: default, train.input: low_hazy, train.target: hazy}
  dehazer: {recipe: default, train.input: hazy, train.target: clear}
  dehazer-of-dark: {recipe: default, train.input: low_hazy, train.target: low}
  enhancer: {recipe: default, train.input: low, train.target: clear}
chains:
  enhance-then-dehaze: [enhancer-of-haze, dehazer]
  dehaze-then-enhance: [dehazer-of-dark, enhancer]
