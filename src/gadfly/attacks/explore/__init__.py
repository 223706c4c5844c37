"""`explore`: its rounds, what it remembers, what it expects, and what it chooses to ask."""
