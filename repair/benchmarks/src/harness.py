"""Runs a program and then a check of it. Only a run that reaches the end of the check gives a report."""

import os


def show(value: object) -> str:
    """As `repr`, but the same for equal sets and dictionaries, and without addresses."""
    if isinstance(value, (set, frozenset)):
        return "{" + ", ".join(sorted(map(show, value))) + "}"
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{show(key)}: {show(item)}" for key, item in value.items())) + "}"
    text = repr(value)
    return text.split(" at 0x")[0] + ">" if text.startswith("<") and " at 0x" in text else text


def brief(text: str) -> str:
    if len(text) <= 200:
        return text
    import zlib

    return f"{text[:200]}... ({zlib.crc32(text.encode(errors='replace')):08x})"


def observe(probe: str, scope: dict[str, object]) -> list[str]:
    """Evaluates an expression, or both sides of `assert a == b`."""
    import ast

    statement = ast.parse(probe).body[0]
    match statement:
        case ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
            sides = [left, right]
        case ast.Assert(test=test):
            sides = [ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), test)), ast.Constant(True)]
        case _:
            sides = [ast.parse(probe, mode="eval").body]
    trees = [ast.fix_missing_locations(ast.Expression(side)) for side in sides]
    value, *expected = [eval(compile(tree, "<test>", "eval"), scope) for tree in trees]
    status = "value" if not expected else "passed" if value == expected[0] else "failed"
    return [status, type(value).__name__, show(value)]


def main(mark: str, program: str, setup: str, check: str, is_probe: bool) -> None:
    report, write, leave = os.dup(1), os.write, os._exit
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    scope: dict[str, object] = {"__name__": "solution"}
    try:
        exec(compile(program, "<solution>", "exec"), scope)
        exec(compile(setup, "<setup>", "exec"), scope)
        if is_probe:
            fields = observe(check, scope)
        else:
            exec(compile(check, "<test>", "exec"), scope)
            fields = ["passed", "", ""]
    except BaseException as error:
        fields = ["error", type(error).__name__, str(error)]
    write(report, "\n".join([mark, *map(brief, fields)]).encode(errors="replace"))
    leave(0)
