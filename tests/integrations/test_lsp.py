"""`tocopo lsp`, with Neovim and with a client of our own."""

import json
import os

import pytest
from editor import Editor, span
from support import BUGGY, FIXED, ROOT, TOCOPO, buggy, need, run

EMOJI = FIXED.replace("self.height =", "'😀'; self.height =")
# Too doubtful for a scan, and sure enough for a changed line.
DOUBTFUL = "def area(width, height):\n    return Square(width, width)\n"
BANK = "def transfer(source, target, amount):\n    source.take(amount)\n    target.put(amount)\n"
PAY = "from bank import transfer\ndef pay(source, target, amount):\n    log(amount)\n    transfer(source, target, amount)\n"

NEOVIM = """
vim.opt.runtimepath:append(arg[1])
vim.cmd('filetype on')
vim.lsp.config('tocopo', { capabilities = { general = { positionEncodings = { arg[2] } } } })
vim.lsp.enable('tocopo')
vim.cmd.edit('a.py')
assert(vim.wait(60000, function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end), 'no server')
vim.cmd([[3s/height$/width/]])
assert(vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end), 'no finding')
local found = vim.diagnostic.get(0)[1]
local flagged = vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})[1]
vim.api.nvim_win_set_cursor(0, { 3, 0 })
vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.isPreferred end })
assert(vim.wait(60000, function() return #vim.diagnostic.get(0) == 0 end), 'the finding stays')
local encoding = vim.lsp.get_clients()[1].offset_encoding
io.write(vim.json.encode({ flagged, found.code, encoding, vim.fn.getline(3) }))
"""


def lines(diagnostics):
    return [diagnostic["range"]["start"]["line"] for diagnostic in diagnostics]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_neovim_shows_a_finding_and_applies_its_fix_after_an_emoji(repository, tmp_path, encoding):
    repository.commit({"a.py": EMOJI})
    (tmp_path / "script.lua").write_text(NEOVIM)
    own = {f"XDG_{kind}_HOME": str(tmp_path / "home") for kind in ["CONFIG", "DATA", "STATE"]}
    own |= {"PATH": f"{TOCOPO.parent}:{os.environ['PATH']}", "TOCOPO_NO_CACHE": "1"}
    command = [need("nvim"), "--clean", "--headless", "-l", tmp_path / "script.lua", ROOT / "editors/nvim", encoding]
    seen = json.loads(run(*command, cwd=repository.path, env=own).stdout)
    assert seen == ["width", "variable-misuse", encoding, EMOJI.splitlines()[2]]


def test_only_lines_changed_since_head_get_the_lower_threshold(repository):
    repository.commit({"a.py": DOUBTFUL})
    with Editor(repository.path) as editor:
        assert editor.open("a.py") == []
        assert lines(editor.open("new.py", DOUBTFUL)) == [1]
        repository.commit({"new.py": DOUBTFUL})
        [registration] = [seen["params"] for seen in editor.seen if seen.get("method") == "client/registerCapability"]
        assert "**/.git/logs/HEAD" in str(registration)
        editor.notify("workspace/didChangeWatchedFiles", {"changes": []})
        assert editor.diagnostics("new.py") == []


def test_links_and_a_deleted_working_folder_change_nothing(repository):
    (repository.path / "alias.py").symlink_to("a.py")
    repository.commit({"a.py": DOUBTFUL})
    (link := repository.path.parent / "link").symlink_to(repository.path)
    (gone := link / "gone").mkdir()
    with Editor(gone) as editor:
        gone.rmdir()
        editor.folder = link
        assert editor.open("alias.py") == []
        assert lines(editor.open("unsaved/new.py", DOUBTFUL)) == [1]


def test_without_a_repository_what_was_typed_counts_as_changed(tmp_path):
    (folder := tmp_path / "loose").mkdir()
    with Editor(folder) as editor:
        assert editor.open("a.py", DOUBTFUL) == []
        editor.edit("a.py", DOUBTFUL.replace("Square", "Rectangle"))
        assert lines(editor.diagnostics("a.py")) == [1]
        assert lines(editor.open("untitled:Untitled-1", DOUBTFUL)) == [1]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_edit_moves_the_other_findings_and_agrees_with_check(repository, end):
    repository.commit()
    text = (buggy("first") + FIXED + buggy("last")).replace("\n", end)
    with Editor(repository.path) as editor:
        assert lines(editor.open("a.py", text)) == [2, 8]
        editor.edit("a.py", f"width{end}    self.draw()", span(5, 18, 24))
        found = editor.diagnostics("a.py")
        assert lines(found) == [2, 5, 9]
        assert editor.fixes("a.py", 9)["Replace `width` with `height`"]["range"] == span(9, 18, 23)

    repository.write({"a.py": text.replace("= height", f"= width{end}    self.draw()")})
    command = [TOCOPO, "check", "--no-cache", "--changed-since", "HEAD", "--output-format", "json"]
    [file] = json.loads(run(*command, cwd=repository.path, code=1).stdout)["files"]
    assert [finding["line"] - 1 for finding in file["findings"]] == lines(found)
    assert found[1]["message"].startswith(f"{file['findings'][1]['message']} {file['findings'][1]['evidence']}")


def test_the_fix_that_ignores_a_finding_does(repository):
    with Editor(repository.path) as editor:
        editor.open("a.py", FIXED)
        editor.edit("a.py", BUGGY)
        # The request comes before the review that it needs.
        edit = editor.fixes("a.py", 2)["Ignore variable-misuse in this statement"]
        editor.edit("a.py", edit["newText"], edit["range"])
        assert editor.diagnostics("a.py") == [] and editor.fixes("a.py", 2) == {}


def test_an_unsaved_signature_reaches_callers_in_other_buffers(repository):
    repository.commit({"bank.py": BANK, "pay.py": PAY})
    with Editor(repository.path) as editor:
        assert editor.open("pay.py") == editor.open("bank.py") == []
        editor.edit("bank.py", "target, source", span(0, 13, 27))
        [found] = editor.diagnostics("pay.py")
        assert found["code"] == "swapped-arguments"
        assert {"uri": editor.uri("bank.py"), "range": span(0, 0, 0)} in [
            related["location"] for related in found["relatedInformation"]
        ]
        # Closed without saving, it is as it is on disk again.
        editor.notify("textDocument/didClose", {"textDocument": {"uri": editor.uri("bank.py")}})
        assert editor.diagnostics("pay.py") == []


def test_settings_and_the_baseline_hold_and_are_read_again(repository):
    repository.commit({"old.py": BUGGY, "pyproject.toml": "[tool.tocopo]\nexclude = ['made']\nmin-confidence = 0.1"})
    repository.check("--update-baseline", code=0)
    with Editor(repository.path) as editor:
        assert editor.open("old.py") == editor.open("made/a.py", BUGGY) == editor.open(".venv/b.py", BUGGY) == []
        assert lines(editor.open("new.py", BUGGY)) == [2]
        repository.write({"pyproject.toml": "[tool.tocopo]\nrules = ['wrong-operatr']"})
        editor.notify("workspace/didChangeWatchedFiles", {"changes": []})
        assert editor.diagnostics("new.py") == []
        told = [seen["params"]["message"] for seen in editor.seen if seen.get("method", "").startswith("window/")]
        assert [("left out" in message, "wrong-operatr" in message) for message in told] == [(1, 0), (1, 0), (0, 1)]


def test_code_that_cannot_be_read_says_so_quietly(repository):
    with Editor(repository.path) as editor:
        [hint] = editor.open("a.py", "def f(a):\n    return a +\n")
        assert hint["severity"] == 4 and hint["message"].startswith("Skipped `f`")
        editor.edit("a.py", " 1", span(1, 99, 99))
        assert editor.diagnostics("a.py") == []


def test_a_notebook_is_reviewed_cell_by_cell_as_it_changes(repository):
    repository.commit()
    names = [f"vscode-notebook-cell:/a.ipynb#{number}" for number in range(3)]
    with Editor(repository.path) as editor:
        cells = [{"kind": 2, "document": name} for name in names]
        notebook = {"uri": editor.uri("a.ipynb"), "notebookType": "jupyter-notebook", "version": 1, "cells": cells[1:]}
        items = [editor.item(names[1], "%time x = 1"), editor.item(names[2], BUGGY)]
        editor.notify("notebookDocument/didOpen", {"notebookDocument": notebook, "cellTextDocuments": items})
        assert [lines(editor.diagnostics(name)) for name in names[1:]] == [[], [2]]

        def change(**cells):
            editor.notify("notebookDocument/didChange", {"notebookDocument": notebook, "change": {"cells": cells}})

        added = editor.item(names[0], "\n" + buggy("other"))
        change(structure={"array": {"start": 0, "deleteCount": 0, "cells": cells[:1]}, "didOpen": [added]})
        assert lines(editor.diagnostics(names[0])) == [3]
        edit = editor.fixes(names[2], 2)["Replace `width` with `height`"]
        changes = [{"range": edit["range"], "text": edit["newText"]}]
        change(textContent=[{"document": editor.next_version(names[2]), "changes": changes}])
        assert editor.diagnostics(names[2]) == []
        change(structure={"array": {"start": 0, "deleteCount": 1}, "didClose": [{"uri": names[0]}]})
        del editor.versions[names[0]]
        assert editor.diagnostics(names[0]) == []


def test_names_are_offered_in_a_def_and_nowhere_else(repository):
    with Editor(repository.path) as editor:
        editor.open(
            "a.py",
            "def f(self, listener):\n    if listener in self.listeners:\n        self.listeners.remove(listener)\n",
        )

        def offered(line, character):
            at = {"textDocument": {"uri": editor.uri("a.py")}, "position": {"line": line, "character": character}}
            return editor.request("textDocument/completion", at)["result"]

        assert {"range": span(0, 4, 5), "newText": "remove_listener"} in [item["textEdit"] for item in offered(0, 5)]
        assert offered(1, 9) == offered(99, 0) == []


def test_stale_work_is_dropped(repository):
    many = "".join(buggy(f"resize_{number}") for number in range(300))
    with Editor(repository.path) as editor:
        editor.notify("textDocument/didOpen", {"textDocument": editor.item("a.py", many)})
        editor.edit("a.py", FIXED)
        assert editor.diagnostics("a.py") == []
        assert [seen["params"]["version"] for seen in editor.seen if "diagnostics" in seen.get("params", {})] == [2]

        # The first of these keeps the server busy until the others have come.
        editor.edit("a.py", many)
        asked = {"textDocument": {"uri": editor.uri("a.py")}, "range": span(2, 0, 0), "context": {"diagnostics": []}}
        requests = [{"id": id, "method": "textDocument/codeAction", "params": asked} for id in ["kept", "dropped"]]
        editor.send(*requests, {"method": "$/cancelRequest", "params": {"id": "dropped"}})
        assert editor.wait_for(lambda message: message.get("id") == "dropped")["error"]["code"] == -32800


def test_nonsense_gets_an_error_and_the_server_goes_on(repository):
    with Editor(repository.path) as editor:
        assert editor.request("textDocument/hover", {})["error"]["code"] == -32601
        assert editor.request("textDocument/codeAction", {"range": 1})["error"]["code"] == -32602
        editor.notify("textDocument/didOpen", {})
        editor.versions["closed.py"] = 0
        editor.edit("closed.py", "x")
        editor.open("a.py", "x = '😀'\n")
        editor.edit("a.py", "", span(0, 6, 2))
        editor.edit("a.py", "\0", span(7, 0, 0))
        assert "Skipped this file" in editor.diagnostics("a.py")[0]["message"]
