"""Checks of a picture against a brief: how they are read, and how they are judged."""
