"""Each quick fix, applied to the one mistake in a program, gives the expected text, and that checks clean."""

import pytest

from check.support import HEAD, check, short

PERSONA = "---\nmode: prompt\nparams:\n  persona: string\n---\nsubagent fn f() with { system: %s } { @`Hi.`? }\nf()"


@pytest.mark.parametrize(
    ("code", "wrong", "mended"),
    [
        ("interpolation-in-string", 'let n = 1\n"trees/${n}"', "let n = 1\n`trees/${n}`"),
        ("interpolation-in-string", "let n = 1\n'`${n}` \\' ${HOME} \\\\'", "let n = 1\n`\\`${n}\\` ' \\${HOME} \\\\`"),
        ("interpolated-result", "`${Ok(1)}`", "`${Ok(1)?}`"),
        ("unused-value", "let mut a = [1]\na.append(2)\na", "let mut a = [1]\na = a.append(2)\na"),
        ("if-value-dropped", "if true { 1 } else { 2 }", "(if true { 1 } else { 2 })"),
        ("lanes-unchecked", "par for n in [1] { n }\n1", "for result in par for n in [1] { n } { result? }\n1"),
        (
            "error-type-mismatch",
            'fn f(): Result<string, QueryError> { Err("no") }\nf()',
            'fn f(): Result<string, QueryError | string> { Err("no") }\nf()',
        ),
        ("mixed-plus-operands", "fn f(): integer { Ok(1)? }\nf() + 1", "fn f(): integer { Ok(1)? }\nf()? + 1"),
        ("name-as-setting", PERSONA % "persona", PERSONA % '"${persona}"'),
        ("text-above-frontmatter", f"// Counts.\n\n{HEAD}1", f"{HEAD}1"),
        ("text-above-frontmatter", f"#!/usr/bin/env theta\n{HEAD}1", f"{HEAD}1"),
        ("odd-space-in-frontmatter", "---\nmode:\u00a0prompt\n---\n1", f"{HEAD}1"),
        ("malformed-frontmatter-yaml", "---\nmode: prompt\n \t---\n1", f"{HEAD}1"),
        ("fn-arity-too-few", "Ok()", "Ok(null)"),
        ("unknown-method", "[1].flatmap(n => [n])", "[1].flatMap(n => [n])"),
        (
            "unknown-variant",
            "enum E { One }\nmatch E.One { E.Onne => 1 }",
            "enum E { One }\nmatch E.One { E.One => 1 }",
        ),
        ("unsupported-feature", "const a = 1\na", "let a = 1\na"),
        ("unsupported-feature", "let a = 1;\na", "let a = 1\na"),
    ],
)
def test_a_fix_mends_its_mistake(code, wrong, mended):
    head = "" if "---" in wrong else HEAD
    text = head + wrong
    [found] = check(text)
    [fix] = found.fixes
    assert short(found).removeprefix("warning:") == code
    assert text[: fix.span.start] + fix.text + text[fix.span.end :] == head + mended
    assert check(head + mended) == []
