# The cross-consistency network with the losses that need only an input and its truth.
extends: cross-consistency
objective: cross-consistency-pairs
