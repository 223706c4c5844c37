"""An application's documents, read into passages that keep their heading, file and page."""
