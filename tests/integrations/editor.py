"""A small client of the Language Server Protocol, which plays an editor."""

import itertools
import json
import queue
import subprocess
import threading

from support import TOCOPO

ALL_CAPABILITIES = {"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}}


def span(line, start, end):
    return {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}}


class Editor:
    def __init__(self, folder, *flags, capabilities=ALL_CAPABILITIES, program=TOCOPO):
        command = [program, "lsp", "--cache-dir", folder.parent / "cache", *flags]
        self.process = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.folder, self.ids, self.versions = folder, itertools.count(), {}
        self.incoming, self.seen = queue.Queue(), []
        threading.Thread(target=self.read, daemon=True).start()
        hello = {"processId": None, "rootUri": folder.as_uri(), "capabilities": capabilities}
        self.capabilities = self.request("initialize", hello)["result"]["capabilities"]
        self.notify("initialized", {})

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        with self.process:
            if failure:
                self.process.kill()
            else:
                self.request("shutdown", None)
                self.notify("exit", None)
                assert self.process.wait(60) == 0

    def read(self):
        while header := self.process.stdout.readline():
            self.process.stdout.readline()
            self.incoming.put(json.loads(self.process.stdout.read(int(header.split()[1]))))

    def send(self, *messages):
        bodies = [json.dumps({"jsonrpc": "2.0"} | message).encode() for message in messages]
        self.process.stdin.write(b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies))
        self.process.stdin.flush()

    def notify(self, method, parameters):
        self.send({"method": method, "params": parameters})

    def wait_for(self, is_wanted):
        while True:
            self.seen.append(message := self.incoming.get(timeout=60))
            if is_wanted(message):
                return message

    def request(self, method, parameters):
        self.send({"id": (id := next(self.ids)), "method": method, "params": parameters})
        return self.wait_for(lambda message: message.get("id") == id and "method" not in message)

    def uri(self, name):
        return name if ":" in name else (self.folder / name).as_uri()

    def item(self, name, text):
        self.versions[name] = 1
        return {"uri": self.uri(name), "languageId": "python", "version": 1, "text": text}

    def next_version(self, name):
        self.versions[name] += 1
        return {"uri": self.uri(name), "version": self.versions[name]}

    def open(self, name, text=None):
        text = (self.folder / name).read_bytes().decode() if text is None else text
        self.notify("textDocument/didOpen", {"textDocument": self.item(name, text)})
        return self.diagnostics(name)

    def edit(self, name, text, range=None):
        change = {"text": text} | ({"range": range} if range else {})
        self.notify("textDocument/didChange", {"textDocument": self.next_version(name), "contentChanges": [change]})

    def diagnostics(self, name):
        """The next that are published for the latest version."""
        wanted = {"uri": self.uri(name), "version": self.versions.get(name)}
        message = self.wait_for(
            lambda message: (
                message.get("method") == "textDocument/publishDiagnostics"
                and all(message["params"].get(key) == value for key, value in wanted.items())
            )
        )
        return message["params"]["diagnostics"]

    def fixes(self, name, line):
        """Each quick fix's edit, by its title."""
        asked = {"textDocument": {"uri": self.uri(name)}, "range": span(line, 0, 0), "context": {"diagnostics": []}}
        actions = self.request("textDocument/codeAction", asked)["result"]
        return {action["title"]: action["edit"]["changes"][self.uri(name)][0] for action in actions}
