"""Measurements against baselines. Run them with `python scripts/dev.py bench`."""
