"""A style line from an artist's own pictures."""
