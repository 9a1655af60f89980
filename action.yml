name: tocopo
description: Reviews a pull request for the mistakes in Python that linters cannot see.

inputs:
  token:
    description: A token that can write to pull requests. Without one, findings become annotations.
    default: ${{ github.token }}
  args:
    description: Flags for `tocopo review github`, separated by spaces. Without --exit-zero, a finding fails the job.
    default: --exit-zero
  package:
    description: A wheel's path or URL. By default it is the action's own version, from a release or else built and cached.
    default: ""
  server:
    description: The URL of a tocopo server to send the source to. By default it is analysed in the job.
    default: ""
  api-key:
    description: The server's API key.
    default: ""

runs:
  using: composite
  steps:
    - id: source
      if: inputs.package == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find . -type f -not -path './.git/*' -print0 | sort -z | xargs -0 git hash-object --no-filters | git hash-object --stdin)
        echo "hash=$hash" >> "$GITHUB_OUTPUT"

    - uses: actions/cache@v4
      if: inputs.package == ''
      with:
        path: ${{ runner.temp }}/tocopo-wheel
        key: tocopo-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}

    - name: Install tocopo
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
      run: |
        cd "$RUNNER_TEMP"
        python3 -m venv tocopo
        # Windows has its programs in `Scripts`.
        export PATH=$PWD/tocopo/bin:$PWD/tocopo/Scripts:$PATH
        if [[ -z $PACKAGE ]]; then
          compgen -G 'tocopo-wheel/*.whl' > /dev/null ||
            pip wheel --quiet --no-deps --wheel-dir tocopo-wheel "$GITHUB_ACTION_PATH"
          PACKAGE=$(compgen -G "$PWD/tocopo-wheel/*.whl")
        fi
        cd "$GITHUB_WORKSPACE"
        pip install --quiet -- "$PACKAGE"

    # A pull request can read the default branch's cache, and no other's. So a push only fills that.
    - name: Review
      if: github.event_name != 'push' || contains(inputs.args, '--pull-request')
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        GITHUB_TOKEN: ${{ inputs.token }}
        TOCOPO_SERVER: ${{ inputs.server }}
        TOCOPO_API_KEY: ${{ inputs.api-key }}
      run: |
        read -r -d '' -a arguments <<< "$ARGS" || true
        PATH=$(cd "$RUNNER_TEMP/tocopo" && echo "$PWD/bin:$PWD/Scripts"):$PATH
        tocopo review github "${arguments[@]}"
