"""Failures grouped by cause, and the methods that shorten and retest them."""
