name: tocopo
on:
  pull_request:
  # A push reviews nothing. It fills the cache that pull requests install tocopo from.
  push:
    branches: $BRANCHES
jobs:
  review:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: $ACTION
