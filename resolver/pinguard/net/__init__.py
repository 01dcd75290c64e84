"""One HTTP client: retries, credentials, checked ranges and the byte count."""
