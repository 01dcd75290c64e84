"""From Dockerfiles, requirements, projects and locks to install steps."""
