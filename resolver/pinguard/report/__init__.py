"""Turn results into text, JSON, Markdown, SARIF and annotations."""
