# DADFNet under its own haze, with and without its two ideas.
dataset: dadfnet
settings: {train.batch: 4, data.draws: 4}
runs:
  no-attention: {recipe: dadfnet, network.options.attention: false}
  no-frequency-heads: {recipe: dadfnet, network.options.frequency_heads: false}
  dadfnet: {recipe: dadfnet}
  default: {recipe: default}
