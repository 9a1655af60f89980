// Starts `tocopo lsp` for Python files and notebooks.

import { homedir } from "node:os";
import { commands, type ExtensionContext, window, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

async function restart(): Promise<void> {
  await deactivate();
  const settings = workspace.getConfiguration("tocopo");
  const command = settings.get("path", "tocopo");
  const args = ["lsp", ...settings.get<string[]>("arguments", [])];
  // Windows looks for a program in the current folder first, so that must not be the workspace.
  client = new LanguageClient("tocopo", { command, args, options: { cwd: homedir() } }, {
    documentSelector: [
      { language: "python", scheme: "file" },
      { language: "python", scheme: "untitled" },
      { language: "python", notebook: "*" },
    ],
  });
  try {
    await client.start();
  } catch {
    void window.showErrorMessage(`Cannot start ${command}. Install tocopo, or set tocopo.path to the program.`);
  }
}

export async function activate(context: ExtensionContext): Promise<void> {
  context.subscriptions.push(
    commands.registerCommand("tocopo.restart", restart),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("tocopo") && restart()),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) await client.dispose();
  client = undefined;
}
