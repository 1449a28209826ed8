"""The long-chain simulator: coarse-graining of a density operator.

`schedule` sorts a circuit's gates into stages of cells, `gates` and `plan` turn those into numbers,
and `density` does so for a state. `coarse_graining` runs the one on the other, with `compression`
after each stage, and `accuracy` repeats that until the error is within the tolerance.
"""
