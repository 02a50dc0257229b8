"""The `prompt-atelier` batch command."""
