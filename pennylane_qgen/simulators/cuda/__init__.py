"""The dense simulator on NVIDIA GPUs."""
