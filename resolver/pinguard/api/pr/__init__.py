"""What `pinguard pr` proposes. forge/ publishes it."""
