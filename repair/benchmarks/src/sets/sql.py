"""Runs queries on a database in memory, which they may only read."""

import sqlite3

READS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


def rows(script: str, query: str) -> list[tuple[object, ...]]:
    database = sqlite3.connect(":memory:")
    database.executescript(script)
    database.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in READS else sqlite3.SQLITE_DENY)
    cursor = database.execute(query)
    if cursor.description is None:
        raise sqlite3.ProgrammingError("there is no query")
    return [tuple(map(plain, row)) for row in cursor]


def plain(cell: object) -> object:
    if not isinstance(cell, float):
        return cell
    return int(cell) if cell.is_integer() else round(cell, 6)


def agree(script: str, query: str, reference: str, ordered: bool) -> bool:
    ours, theirs = rows(script, query), rows(script, reference)
    return ours == theirs if ordered else sorted(ours, key=repr) == sorted(theirs, key=repr)
