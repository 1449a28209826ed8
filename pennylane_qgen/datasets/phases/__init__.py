"""Tasks of telling the phases of spin chains from their ground states."""
