"""Networks, simulation and objectives: tensors in, tensors out."""
