"""Paid devices: the budget, the jobs, and what a run would cost."""
