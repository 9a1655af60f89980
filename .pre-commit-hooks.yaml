- id: tocopo
  name: tocopo
  description: Finds the mistakes in Python that linters cannot see.
  entry: tocopo check --changed-since HEAD
  language: python
  types_or: [python, jupyter]
  # One process already uses every core.
  require_serial: true
