"""Asking in the users' own languages, whatever the method."""
