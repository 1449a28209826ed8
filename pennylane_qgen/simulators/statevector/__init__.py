"""The dense simulator."""
