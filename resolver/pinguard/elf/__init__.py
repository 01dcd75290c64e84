"""What a shared object needs and offers, read from its bytes."""
