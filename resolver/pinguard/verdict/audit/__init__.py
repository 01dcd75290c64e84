"""Hold a wheel against its own claims, with no target: one file a claim."""
