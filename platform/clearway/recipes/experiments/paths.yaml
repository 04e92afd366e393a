# The cross-consistency network's two orders, with and without the exposure loss.
dataset: cross-consistency
settings: {train.fresh: true, data.draws: 4}
runs:
  dehaze-first: {recipe: cross-consistency, network.options.variant: dehaze-first}
  enhance-first: {recipe: cross-consistency, network.options.variant: enhance-first}
  dehaze-first-no-exposure:
    {recipe: cross-consistency, network.options.variant: dehaze-first, loss.exposure: 0}
  enhance-first-no-exposure:
    {recipe: cross-consistency, network.options.variant: enhance-first, loss.exposure: 0}
