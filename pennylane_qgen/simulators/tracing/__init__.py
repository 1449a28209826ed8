"""Recording the arithmetic of a circuit's Python, to repeat it on other values."""

from .graph import UntraceableError
from .recording import guard, is_recording, opaque, refuse

__all__ = ["UntraceableError", "guard", "is_recording", "opaque", "refuse"]
