"""POET: find what a set of pictures shares, and expand the prompt away from it."""
