"""The device classes of this plugin, and what we know about those of others."""
