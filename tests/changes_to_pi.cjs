// Prints `FILE:LINE` for each place in the given TypeScript files that changes an object of Pi's.
// What is typed `any` may be Pi's, so it counts too.

const ts = require("typescript");

const METHODS = /^(push|pop|shift|unshift|splice|sort|reverse|fill|set|add|delete|clear)$/;
const FUNCTIONS = /^(Object\.(assign|definePropert(y|ies)|setPrototypeOf)|Reflect\.(set|(define|delete)Property))$/;

const files = process.argv.slice(2);
const options = {
  module: ts.ModuleKind.NodeNext,
  lib: ["lib.es2024.d.ts"],
  types: ["node"],
  strict: true,
  allowImportingTsExtensions: true,
};
const host = ts.createCompilerHost(options);
// The types of the providers' SDKs and lists of models, which Pi's import, take seconds to read.
const isNeeded = (name) => /^(\.|@earendil-works)/.test(name) && !/models\.generated|\.models\.|\.json$/.test(name);
host.resolveModuleNameLiterals = (names, file) => names.map(({ text }) => (isNeeded(text) ? resolve(text, file) : {}));
host.jsDocParsingMode = ts.JSDocParsingMode.ParseNone;
const cache = ts.createModuleResolutionCache(process.cwd(), (name) => name, options);
const resolve = (name, file) => ts.resolveModuleName(name, file, options, host, cache, undefined, ts.ModuleKind.ESNext);
const program = ts.createProgram(files, options, host);
const checker = program.getTypeChecker();

const isDeclaredByPi = (symbol) =>
  symbol?.declarations?.some((each) => each.getSourceFile().fileName.includes("/@earendil-works/"));
const isMember = (node) => ts.isPropertyAccessExpression(node) || ts.isElementAccessExpression(node);

/** Whether a value has one of Pi's types, or was reached through one. */
function isPis(node) {
  const type = checker.getNonNullableType(checker.getTypeAtLocation(node));
  if (type.flags & ts.TypeFlags.Any || isDeclaredByPi(type.aliasSymbol ?? type.symbol)) return true;
  if (ts.isCallExpression(node)) return isDeclaredByPi(checker.getSymbolAtLocation(node.expression));
  if (isMember(node) || ts.isAsExpression(node) || ts.isParenthesizedExpression(node) || ts.isNonNullExpression(node))
    return isPis(node.expression);
  let declaration = ts.isIdentifier(node) && checker.getSymbolAtLocation(node)?.valueDeclaration;
  while (declaration && ts.isBindingElement(declaration)) declaration = declaration.parent.parent;
  return (
    Boolean(declaration && ts.isVariableDeclaration(declaration) && declaration.initializer) &&
    isPis(declaration.initializer)
  );
}

/** The object that this piece of code changes, if it changes one. */
function changedBy(node) {
  const { kind } = node.operatorToken ?? {};
  const isAssignment = kind >= ts.SyntaxKind.FirstAssignment && kind <= ts.SyntaxKind.LastAssignment;
  const isStep = [ts.SyntaxKind.PlusPlusToken, ts.SyntaxKind.MinusMinusToken].includes(node.operator);
  const target = isAssignment ? node.left : isStep ? node.operand : ts.isDeleteExpression(node) && node.expression;
  if (target) return isMember(target) && target.expression;
  if (!ts.isCallExpression(node) || !ts.isPropertyAccessExpression(node.expression)) return;
  if (FUNCTIONS.test(node.expression.getText())) return node.arguments[0];
  return METHODS.test(node.expression.name.text) && node.expression.expression;
}

for (const name of files) {
  const source = program.getSourceFile(name);
  const visit = (node) => {
    const changed = changedBy(node);
    if (changed && isPis(changed))
      console.log(`${name}:${source.getLineAndCharacterOfPosition(node.getStart()).line + 1}`);
    ts.forEachChild(node, visit);
  };
  visit(source);
}
