"""The long-chain simulator: coarse-graining of a density operator, and its device."""
