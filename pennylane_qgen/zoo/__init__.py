"""Trained classifiers that ship with the package."""

from .catalog import Card, card, list_models, load

__all__ = ["Card", "card", "list_models", "load"]
