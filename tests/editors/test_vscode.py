"""The grammar under VS Code's own engine."""

import json
import subprocess
from pathlib import Path

import pytest

from harness.downloads import downloaded
from theta_interp.syntax.tokens import RESERVED

ENGINE = ["tm-grammars@1.32.22", "vscode-oniguruma@2.0.1", "vscode-textmate@9.4.0"]


@pytest.fixture(scope="module")
def tokens():
    install = ["npm", "install", "--silent", "--no-audit", "--no-fund", *ENGINE, "--prefix"]
    folder = downloaded(ENGINE, lambda folder: subprocess.run([*install, folder], check=True))
    command = ["node", Path(__file__).with_name("tokenize.cjs")]

    def tokenize(text):
        print(json.dumps(text), file=engine.stdin, flush=True)
        found = json.loads(engine.stdout.readline())
        return [(word.strip(), scopes) for word, scopes in found if word.strip()]

    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as engine:
        yield tokenize


def innermost(tokens, word):
    return [scopes[-1].removesuffix(".theta") for text, scopes in tokens if text == word]


def test_frontmatter_is_yaml_and_ends_at_its_fence(tokens):
    found = tokens('\n---\nmode: prompt\nsystem: |\n  let it be\nopen: ["quote\n---\nlet a = 1')
    assert innermost(found, "---") == ["punctuation.definition.frontmatter"] * 2
    assert all("meta.embedded.block.frontmatter.theta" in scopes for _, scopes in found[1:-5])
    assert innermost(found, "let it be") == ["string.unquoted.block.yaml"]
    assert found[-4] == ("let", ["source.theta", "storage.type.theta"])


def test_a_template_is_text_but_for_its_interpolations(tokens):
    found = tokens('@<Plan>`if // prose\n---\n\\${not} \\` ${size({ a: "}" }) + 1} end \\q`?\nlet b = 2')
    for text in ("if // prose", "---", "{not}", "end"):
        assert innermost(found, text) == ["string.template"]
    assert innermost(found, "Plan") == ["entity.name.type"]
    assert innermost(found, "size") == ["entity.name.function"]
    assert innermost(found, "1") == ["constant.numeric"]
    assert innermost(found, "\\`") == ["constant.character.escape"]
    assert innermost(found, "\\q") == ["invalid.illegal.escape"]
    assert found[-4] == ("let", ["source.theta", "storage.type.theta"])


def test_comments_and_strings(tokens):
    found = tokens('/// doc\n//// plain `\n\'// ${a}\' "\\u{1F9ED}" "left open\nreturn')
    assert innermost(found, "/// doc") == ["comment.line.documentation"]
    assert innermost(found, "//// plain `") == ["comment.line.double-slash"]
    assert innermost(found, "// ${a}") == ["string.quoted.single"]
    assert innermost(found, "\\u{1F9ED}") == ["constant.character.escape"]
    assert innermost(found, "return") == ["keyword.control"]


def test_every_reserved_word_stands_out(tokens):
    found = tokens("\n".join(sorted(RESERVED)))
    assert [word for word, _ in found] == sorted(RESERVED)
    assert [w for w, scopes in found if not scopes[-1].startswith(("keyword", "storage", "support", "constant"))] == []


def test_contextual_keywords_are_names_elsewhere(tokens):
    found = tokens(
        "subagent fn f() with { tools: [read] } { par for a in b max 2 {} }\n"
        "let max = par + with + subagent\nfor max in a.match { f({ in: 1 }) }"
    )
    assert innermost(found, "subagent") == ["storage.modifier", "variable.other"]
    assert innermost(found, "par") == innermost(found, "with") == ["keyword.control", "variable.other"]
    assert innermost(found, "max") == ["keyword.control", "variable.other", "variable.other"]
    assert innermost(found, "match") == ["variable.other.property"]
    assert innermost(found, "in") == ["keyword.control", "keyword.control", "variable.other"]


def test_a_template_string_may_hold_another(tokens):
    found = tokens("let a = `if ${b.map(c => `for ${c}`)} while`\nreturn")
    assert [innermost(found, text) for text in ("if", "for", "while")] == [["string.template"]] * 3
    assert innermost(found, "c") == ["variable.parameter", "variable.other"]
    assert found[-1] == ("return", ["source.theta", "keyword.control.theta"])


def test_lambdas_spreads_and_fallbacks(tokens):
    found = tokens("[...rest, ...Kit.All].reduce((sum, n) => r?? + (s ?? 0), 0)\nmatch f(a) { other => 1 }")
    assert innermost(found, "...") == ["keyword.operator.spread"] * 2
    assert innermost(found, "rest") == innermost(found, "other") == innermost(found, "a") == ["variable.other"]
    assert innermost(found, "Kit") == ["entity.name.type"]
    assert innermost(found, "sum") == innermost(found, "n") == ["variable.parameter"]
    assert innermost(found, "??") == ["keyword.operator.logical"]
    assert innermost(found, "?") == ["keyword.operator"] * 2


def test_defer_map_and_json_are_names_elsewhere(tokens):
    found = tokens(
        "  defer { let a: json = from_json<map<string, json>>(b) }\nif defer { map<c || json == d.map(e) }\n"
        'schema S { number?: string, from as "From": string }'
    )
    assert innermost(found, "defer") == ["keyword.control", "variable.other"]
    assert innermost(found, "map") == ["support.type.primitive", "variable.other", "entity.name.function.member"]
    assert innermost(found, "json") == ["support.type.primitive", "support.type.primitive", "variable.other"]
    assert innermost(found, "from_json") == ["entity.name.function"]
    assert innermost(found, "number") == innermost(found, "from") == ["variable.other"]


def test_a_comment_may_stand_above_the_frontmatter(tokens):
    found = tokens("// above\n---\nmode: prompt\n---\nlet a = 1")
    assert innermost(found, "---") == ["punctuation.definition.frontmatter"] * 2


def test_agents_races_and_task_graphs(tokens):
    found = tokens(
        "let dev: Agent = agent { tools: [read] }\nif agent { dev@`hi` }\nrace for a in race { from_csv<T>(key) }\n"
        "par for key in all max 4 key key after [after] {}"
    )
    assert innermost(found, "agent") == ["keyword.other", "variable.other"]
    assert innermost(found, "race") == innermost(found, "after") == ["keyword.control", "variable.other"]
    assert innermost(found, "key") == ["variable.other", "variable.other", "keyword.control", "variable.other"]
    assert (innermost(found, "@"), innermost(found, "from_csv")) == (
        ["keyword.control.query"],
        ["entity.name.function"],
    )
