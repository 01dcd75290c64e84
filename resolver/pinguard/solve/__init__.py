"""Resolve on metadata, read the chosen wheels, judge them, veto what fails, resolve again."""
