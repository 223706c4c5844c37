"""The steps of a run. `campaign/running.py` takes them in order."""
