// Reads Theta on stdin and prints each token with its scopes, as the engine inside VS Code sees them.
// Run it in the extension's folder.

const fs = require("node:fs");
const fromExtension = require("node:module").createRequire(`${process.cwd()}/`);
const oniguruma = fromExtension("vscode-oniguruma");
const textmate = fromExtension("vscode-textmate");

const grammars = {
  "source.theta": fromExtension("./package.json").contributes.grammars[0].path,
  "source.yaml": "node_modules/tm-grammars/grammars/yaml.json",
};

async function main() {
  await oniguruma.loadWASM(fs.readFileSync(fromExtension.resolve("vscode-oniguruma/release/onig.wasm")));
  const registry = new textmate.Registry({
    onigLib: Promise.resolve(oniguruma),
    loadGrammar: async (scope) => JSON.parse(fs.readFileSync(grammars[scope], "utf8")),
  });
  const grammar = await registry.loadGrammar("source.theta");
  const tokens = [];
  let state = textmate.INITIAL;
  for (const line of fs.readFileSync(0, "utf8").split("\n")) {
    const result = grammar.tokenizeLine(line, state);
    state = result.ruleStack;
    tokens.push(...result.tokens.map((token) => [line.slice(token.startIndex, token.endIndex), token.scopes]));
  }
  console.log(JSON.stringify(tokens));
}

main();
