"""Finding rows that depend on each other, and keeping that from passing for learning."""
