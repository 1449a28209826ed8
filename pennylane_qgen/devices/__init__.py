"""The plugin's simulators, and the rules for running a model on any PennyLane device."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
