name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  RELEASE: ${{ github.server_url }}/${{ github.repository }}@${{ github.ref_name }}
defaults:
  run:
    shell: bash
jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup default 1.95.0
      - run: python release/build.py --for-release "$RELEASE"
      - name: Try the wheel
        run: |
          python -m pip install dist/*.whl
          printf 'def resize(self, width, height):\n    self.width = width\n    self.height = width\n' > "$RUNNER_TEMP/a.py"
          tocopo check "$RUNNER_TEMP/a.py" --min-confidence 0.1 --exit-zero | grep variable-misuse
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/tocopo-*
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: python3 release/build.py --only-list
      - run: npm install && npm run package -- --out ../../dist/tocopo.vsix
        working-directory: editors/vscode
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes "CHANGELOG.md says what is new."
        env:
          GH_TOKEN: ${{ github.token }}
