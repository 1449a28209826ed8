"""A simulator's forward and backward functions, made differentiable in each framework."""
