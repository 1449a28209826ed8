"""Running a circuit's Python once, and from then on only the arithmetic that it did."""

from .graph import UntraceableError
from .recording import guard, is_recording, opaque, refuse

__all__ = ["UntraceableError", "guard", "is_recording", "opaque", "refuse"]
