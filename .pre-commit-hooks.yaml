- id: tocopo
  name: tocopo
  description: Finds wrong variables, wrong operators and swapped operands or arguments.
  entry: tocopo check --changed-since HEAD
  language: python
  types_or: [python, jupyter]
  # One process already uses every core.
  require_serial: true
