"""Pauli propagation: observables travel backwards through a circuit, as sums of Pauli strings.

`gates` and `circuit` turn a tape into rotations about Pauli strings. `discovery` finds the strings
that matter at some angles, and records a plan. `replay` runs a plan at any angles. `products` and
`loaded` give the strings' expectations in the inputs. `accuracy` chooses the plan.

A string is a set of bits: bit 2w for an X on wire w, bit 2w + 1 for a Z, and both for a Y.
"""
