"""The papers' algorithms, as functions over injected models."""
