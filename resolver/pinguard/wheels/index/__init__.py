"""What the package indexes offer."""
