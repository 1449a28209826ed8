"""Noise models, and putting their channels into circuits."""
