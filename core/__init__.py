"""Protocols, errors, limits and validated language-model replies."""
