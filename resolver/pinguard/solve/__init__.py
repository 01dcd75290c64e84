"""Resolve on metadata, check the chosen wheels, exclude what fails, and resolve again."""
