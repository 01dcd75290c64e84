"""What an image offers."""
