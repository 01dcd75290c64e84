"""From requirements, projects and locks to install steps."""
