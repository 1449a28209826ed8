"""Circuits as the simulators read them: lowered, then fused."""
