# The folder is part of `entry`, so that a user's `args` add to it: with no input,
# `check` would judge the hook's own environment.
- id: pinguard
  name: pinguard
  description: Refuse requirements whose wheels will not load on the project's image.
  entry: pinguard check . --offline-ok --max-age 86400
  language: python
  pass_filenames: false
  files: &project-files |
    (?xi)(^|/)(
      [^/]*(docker|container)file([._-][^/]*)?
      | [^/]*(requirements|constraints|reqs)[^/]*\.(txt|in|pip|lock)
      | (requirements|constraints|reqs)/.*\.(txt|in|pip|lock)
      | pyproject\.toml | pylock(\.[^/]+)?\.toml | (uv|poetry)\.lock
      | [^/]*(compose|conda|env)[^/]*\.ya?ml | pixi\.(toml|lock)
      | [^/]*bake[^/]*\.(hcl|json) | \.github/workflows/[^/]+ | \.env
      | pinguard\.toml
    )$

# pre-commit notices a changed file but not a new one, hence --fail-on-change.
- id: pinguard-pin
  name: pinguard pin
  description: Rewrite the constraints under which the project's wheels load on its image.
  entry: pinguard pin . --offline-ok --max-age 86400 --fail-on-change
  language: python
  pass_filenames: false
  files: *project-files

- id: pinguard-fix
  name: pinguard fix
  description: Edit the requirements and the Dockerfile so that the project's wheels load.
  entry: pinguard fix . --offline-ok --max-age 86400 --yes --fail-on-change
  language: python
  pass_filenames: false
  files: *project-files
