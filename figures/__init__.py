"""Pages and other pictures drawn for people to look at."""
