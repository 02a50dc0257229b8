"""The nodes: their schemas, and what they show."""
