"""wheels.What the package indexes offer."""
