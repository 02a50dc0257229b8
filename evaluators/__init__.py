"""Measures of how well a result fits what was asked."""
