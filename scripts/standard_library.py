#!/usr/bin/env python3
"""Prints the table of the standard library's signatures, for analysis/index/src/standard.txt.

Run it on Linux with the CPython that VERSION names. It imports only that interpreter's own modules.
"""

import importlib
import inspect
import sys
import warnings
from collections.abc import Iterator

VERSION = (3, 13, 0)

# These act when they are imported, or need a display.
LEFT_OUT = {"antigravity", "idlelib", "pydoc_data", "this", "tkinter", "turtle", "turtledemo"}

SUBMODULES = """
    collections.abc concurrent.futures email.message email.utils html.parser http.client http.cookiejar
    http.server importlib.util logging.config logging.handlers multiprocessing.pool os.path unittest.mock
    urllib.error urllib.parse urllib.request xml.dom.minidom xml.etree.ElementTree
""".split()  # noqa: SIM905

POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def line(name: str, value: object, skipped: int = 0) -> Iterator[str]:
    """Nothing for what has no signature or no positional parameter, as many functions in C have none."""
    if not callable(value):
        return
    try:
        parameters = inspect.signature(value).parameters.values()
    except (AttributeError, TypeError, ValueError):
        return
    if names := [parameter.name for parameter in parameters if parameter.kind in POSITIONAL][skipped:]:
        yield " ".join([name, *names])


def methods(name: str, owner: type) -> Iterator[str]:
    for attribute in dir(owner):
        value = inspect.getattr_static(owner, attribute, None)
        is_public = attribute == "__init__" or not attribute.startswith("_")
        if is_public and (inspect.isfunction(value) or inspect.ismethoddescriptor(value)):
            has_self = not isinstance(value, staticmethod | classmethod)
            yield from line(f"{name}.().{attribute}", getattr(owner, attribute, None), int(has_self))


def module_lines(name: str) -> Iterator[str]:
    yield name
    try:
        module = importlib.import_module(name)
    except ImportError:
        return
    for attribute in getattr(module, "__all__", None) or dir(module):
        value = getattr(module, attribute, None)
        if not attribute.startswith("_"):
            yield from line(f"{name}.{attribute}", value)
            if inspect.isclass(value) and not issubclass(value, BaseException):
                yield from methods(f"{name}.{attribute}", value)


def main() -> None:
    version = ".".join(map(str, VERSION))
    if sys.version_info[:3] != VERSION:
        sys.exit(f"this needs CPython {version}")
    warnings.simplefilter("ignore")
    names = [name for name in sys.stdlib_module_names - LEFT_OUT if not name.startswith("_")]
    print(f"# Made by scripts/standard_library.py, from CPython {version}.")
    print(*sorted({text for name in names + SUBMODULES for text in module_lines(name)}), sep="\n")


if __name__ == "__main__":
    main()
