"""Asking: pace, retries, money, batches."""
