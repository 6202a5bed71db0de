// Starts `theta-lsp` and keeps it in step with the settings. Every feature is the server's.

const os = require("node:os");
const path = require("node:path");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const SETTING = "theta.server.path";

let client;
let lastChange = Promise.resolve();

function serverCommand() {
  const written = vscode.workspace.getConfiguration().get(SETTING) || "theta-lsp";
  if (path.basename(written) === written) return written;
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? os.homedir();
  return path.resolve(folder, written.replace(/^~(?=[\\/])/, () => os.homedir()));
}

async function start(outputChannel) {
  if (!vscode.workspace.isTrusted) return;
  const command = serverCommand();
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "theta" }));
  const starting = new LanguageClient("theta", "Theta", { command }, { documentSelector, outputChannel });
  try {
    await starting.start();
    client = starting;
  } catch {
    explainFailure(command);
  }
}

async function explainFailure(command) {
  const message = `Could not start "${command}". Put theta-lsp on your PATH, or set ${SETTING} to where it is.`;
  if (await vscode.window.showErrorMessage(message, "Open Settings")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", SETTING);
  }
}

async function stop() {
  const running = client;
  client = undefined;
  await running?.dispose().catch(() => {}); // a server that has died needs no stopping
}

function activate(context) {
  const output = vscode.window.createOutputChannel("Theta", { log: true });
  // One restart waits for another, so that no server is left without an owner.
  const restart = () => (lastChange = lastChange.then(stop).then(() => start(output)));
  context.subscriptions.push(
    output,
    vscode.commands.registerCommand("theta.restartServer", restart),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration(SETTING) && restart()),
  );
  return restart();
}

function deactivate() {
  return lastChange.then(stop);
}

module.exports = { activate, deactivate };
