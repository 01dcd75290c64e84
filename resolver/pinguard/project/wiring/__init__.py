"""Whether a constraint file reaches the installers, and the edits that make it."""

from pinguard.project.wiring.steps import unwired as unwired
