#!/bin/sh
# Checks the Python files of each commit with tocopo. `tocopo init` wrote this; delete it to stop.
tocopo='PROGRAM'
if [ ! -x "$tocopo" ] && ! tocopo=$(command -v tocopo); then
    echo "tocopo is no longer installed, so this commit is not checked." >&2
    exit 0
fi

staged() {
    git diff --cached --diff-filter=d "$@" -- '*.py' '*.pyi' '*.pyw' '*.ipynb'
}
staged --quiet && exit 0
staged --name-only -z | xargs -0 "$tocopo" check --changed-since HEAD -- && exit 0
echo "To commit all the same, end the statement with '# tocopo: ignore', or use 'git commit --no-verify'." >&2
exit 1
