"""Prints, as JSON lines, the functions and variables that CPython finds in its standard library."""

import ast
import json
import re
import symtable
import sys
import sysconfig
import warnings
from pathlib import Path

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
NAME_FIELDS = ("id", "arg", "name", "asname", "rest")


class Simplify(ast.NodeTransformer):
    """Drops what graphs leave out, and keeps comprehensions as scopes, which 3.12 inlines."""

    def generic_visit(self, node):
        super().generic_visit(node)
        if hasattr(node, "type_params"):
            node.type_params = []
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, FUNCTIONS):
            node.returns = None
        elif isinstance(node, ast.AnnAssign):
            node.annotation = ast.Constant(0)
        elif type(node).__name__ == "TypeAlias":
            return ast.Assign([node.name], ast.Constant(0), lineno=0)
        elif isinstance(node, (ast.ListComp, ast.SetComp)):
            return ast.GeneratorExp(node.elt, node.generators)
        elif isinstance(node, ast.DictComp):
            return ast.GeneratorExp(ast.Tuple([node.key, node.value]), node.generators)
        return node


def outermost(node, prefix=""):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, FUNCTIONS):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from outermost(child, f"{prefix}{child.name}.")
        else:
            yield from outermost(child, prefix)


def tables(table):
    for child in table.get_children():
        yield child
        yield from tables(child)


def describe(name, node):
    line = node.lineno
    node.decorator_list = []
    source = ast.unparse(Simplify().visit(node))
    parts = list(ast.walk(node))
    written = {str(getattr(part, field, "")) for part in parts for field in NAME_FIELDS}
    written |= {part.name.split(".")[0] for part in parts if isinstance(part, ast.alias)}
    classes = "|".join(part.name.lstrip("_") for part in parts if isinstance(part, ast.ClassDef))
    mangled = re.compile(f"^_({classes})(?=__)" if classes else "$^")
    scopes, read = [], set()
    for table in tables(symtable.symtable(source, name, "exec")):
        bound = []
        for symbol in table.get_symbols():
            text = mangled.sub("", symbol.get_name())
            if text not in written:
                continue  # made by the compiler
            # `is_local` mistakes a function called "top" for the module.
            scope = (symbol._Symbol__flags >> symtable.SCOPE_OFF) & symtable.SCOPE_MASK
            is_local = scope in (symtable.LOCAL, symtable.CELL)
            if is_local:
                bound.append(text)
            if symbol.is_referenced() and text != "__class__" and (is_local or symbol.is_free()):
                read.add(text)
        if bound:
            scopes.append(sorted(bound))
    return {"name": name, "line": line, "scopes": sorted(scopes), "read": sorted(read)}


def main():
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(10_000)
    for path in sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py")):
        # Some of the `badsyntax` files pass `ast.parse`, and fail only to compile.
        if "site-packages" in path.parts or path.name.startswith("badsyntax"):
            continue
        try:
            module = ast.parse(path.read_bytes())
            functions = [describe(name, node) for name, node in outermost(module)]
        except (SyntaxError, ValueError):
            continue  # the library's tests include files that are broken on purpose
        print(json.dumps({"path": str(path), "functions": functions}))


main()
