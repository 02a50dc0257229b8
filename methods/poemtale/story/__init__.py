"""A story as a document: drafted, kept up to date, written and painted, a panel at a time."""
