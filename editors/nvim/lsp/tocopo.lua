return {
  cmd = { 'tocopo', 'lsp' },
  filetypes = { 'python' },
  root_markers = { '.git', 'tocopo.toml', 'pyproject.toml' },
}
