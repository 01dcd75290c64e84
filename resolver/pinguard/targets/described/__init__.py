"""The parts from which a described target is put together."""
