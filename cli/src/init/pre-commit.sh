#!/bin/sh
# Checks what each commit does to Python files, with tocopo. `tocopo init` wrote this; delete it to stop.
tocopo='PROGRAM'
if [ ! -x "$tocopo" ] && ! tocopo=$(command -v tocopo); then
    echo "tocopo is no longer installed, so this commit is not checked." >&2
    exit 0
fi
has() { git rev-parse --quiet --verify "$1" > /dev/null; }
staged() { git diff --cached --diff-filter=d "$@" -- '*.py' '*.pyi' '*.pyw' '*.ipynb'; }

# Git gives no arguments, and this script then calls itself with the files.
if [ $# = 0 ]; then
    staged --quiet && exit 0
    has MERGE_HEAD && echo "tocopo does not check a merge." >&2 && exit 0
    staged --name-only -z | xargs -0 "$0" && exit 0
    echo "To commit all the same, use 'git commit --no-verify'. '# tocopo: ignore' after a statement accepts its finding." >&2
    exit 1
fi

changes=$(has HEAD && echo --diff=HEAD)
status=0
for path; do
    shift
    if [ -L "$path" ]; then
        continue
    elif git diff --quiet -- ":(literal)$path"; then
        set -- "$@" "$path"
    else
        git cat-file blob ":0:$path" | "$tocopo" check $changes --stdin-filename="$path" || status=1
    fi
done
[ $# = 0 ] || "$tocopo" check $changes -- "$@" || status=1
exit $status
