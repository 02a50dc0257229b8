"""The models behind the protocols in `core`."""
