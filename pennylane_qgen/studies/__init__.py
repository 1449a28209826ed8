"""The engine that plans, runs and collects fits, for audits, comparisons and tests."""
