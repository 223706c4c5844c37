"""`explore` for an application: what its users would write, from its description and its documents."""
