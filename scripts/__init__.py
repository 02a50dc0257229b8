"""Set-up and development commands. Not part of the pack."""
