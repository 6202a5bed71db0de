// Reads Theta on stdin, one JSON string a line, and prints each text's tokens with their scopes, as VS Code sees them.
// Run it in a folder that has the engine's packages.

const fs = require("node:fs");
const readline = require("node:readline");
const installed = require("node:module").createRequire(`${process.cwd()}/`);
const oniguruma = installed("vscode-oniguruma");
const textmate = installed("vscode-textmate");

const extension = "../../editors/vscode/";
const grammars = {
  "source.theta": require.resolve(extension + require(`${extension}package.json`).contributes.grammars[0].path),
  "source.yaml": "node_modules/tm-grammars/grammars/yaml.json",
};

async function main() {
  await oniguruma.loadWASM(fs.readFileSync(installed.resolve("vscode-oniguruma/release/onig.wasm")));
  const registry = new textmate.Registry({
    onigLib: Promise.resolve(oniguruma),
    loadGrammar: async (scope) => JSON.parse(fs.readFileSync(grammars[scope], "utf8")),
  });
  const grammar = await registry.loadGrammar("source.theta");
  for await (const text of readline.createInterface(process.stdin))
    console.log(JSON.stringify(tokenize(grammar, JSON.parse(text))));
}

function tokenize(grammar, text) {
  const tokens = [];
  let state = textmate.INITIAL;
  for (const line of text.split("\n")) {
    const result = grammar.tokenizeLine(line, state);
    state = result.ruleStack;
    tokens.push(...result.tokens.map((token) => [line.slice(token.startIndex, token.endIndex), token.scopes]));
  }
  return tokens;
}

main();
