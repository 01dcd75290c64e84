"""The machines that a target can have, and the names by which they go."""

DOCKER_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}
FROM_DOCKER = {docker: own for own, docker in DOCKER_NAMES.items()}
SPELLINGS = {own: own for own in DOCKER_NAMES} | FROM_DOCKER
"""What `--arch` accepts."""
