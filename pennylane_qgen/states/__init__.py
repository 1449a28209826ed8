"""Batches of pure states, dense or as matrix product states."""

from .batch import ClusterOrigin, States, as_states

__all__ = ["ClusterOrigin", "States", "as_states"]
