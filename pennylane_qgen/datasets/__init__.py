"""Quantum phase data, readers of tables and images, and the randomized versions of any task."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
