"""Darkening, haze, noise and depth: batched torch, the same code on a CPU and a GPU."""
