"""When a trace may stand in for the Python of a circuit."""
