"""From a request that was copied as a curl command to a model table."""
