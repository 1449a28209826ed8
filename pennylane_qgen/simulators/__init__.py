"""The numerics behind the plugin's devices."""
