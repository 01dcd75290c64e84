"""The frozen values that pass between folders."""
