"""Fovea runs trained vision models on the CPU or an NVIDIA GPU."""
