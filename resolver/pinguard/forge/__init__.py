"""Git, and the pull requests of GitHub, GitLab and Gitea."""
