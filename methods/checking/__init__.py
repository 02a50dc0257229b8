"""A language model's part in checking: it drafts checks, and rewrites a prompt that failed."""
