name: pinguard
description: Find the wheels that will not load on your image, and open pull requests that skip them
inputs:
  command:
    description: >-
      `check` annotates what will not load; `pr` keeps the pull requests current;
      `audit` holds built wheels against their own claims
    default: check
  arguments:
    description: The inputs and options. Quotes work as in a shell, and nothing is expanded
    default: "."
  working-directory:
    description: Where the command runs
    default: "."
  python-version:
    description: The Python on which pinguard runs. It matters only when pip-compile refreshes a file
    default: "3.12"
  token:
    description: For `pr`. It needs to write contents and pull requests
    default: ${{ github.token }}
outputs:
  complete:
    description: For `check` and `audit`. `false` if an image, an install step or a GPU package was not judged
    value: ${{ steps.run.outputs.complete }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - name: Install pinguard
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # Without update-environment, this Python finds its libpython only on a hosted runner.
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -I -m venv "$RUNNER_TEMP/pinguard"
        "$RUNNER_TEMP/pinguard/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/pinguard-cache
        # An entry cannot be replaced, so each run saves a new one and starts from the latest.
        key: pinguard-${{ github.run_id }}-${{ github.run_attempt }}-${{ github.job }}
        restore-keys: pinguard-
    - name: Run pinguard
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PINGUARD_COMMAND: ${{ inputs.command }}
        PINGUARD_ARGUMENTS: ${{ inputs.arguments }}
        GITHUB_TOKEN: ${{ inputs.command == 'pr' && inputs.token || '' }}
        PINGUARD_CACHE_DIR: ${{ runner.temp }}/pinguard-cache
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$RUNNER_TEMP/pinguard/bin/python" -I - <<'END'
        import os, shlex, sys
        from pinguard.cli.main import main

        commands = {name: [name, "--format", "github"] for name in ("check", "audit")}
        commands["pr"] = ["pr"]
        try:
            words = commands[os.environ["PINGUARD_COMMAND"]]
            words += shlex.split(os.environ["PINGUARD_ARGUMENTS"])
        except (KeyError, ValueError):
            sys.exit("error: `command` is check, audit or pr, and each quote in `arguments` is closed")
        sys.exit(main(words))
        END
    - if: ${{ !cancelled() && steps.cache.outcome == 'success' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/pinguard-cache
        key: ${{ steps.cache.outputs.cache-primary-key }}
