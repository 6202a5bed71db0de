"""Makes programs that use the whole grammar, badly spaced and with comments in every kind of place.

A program is first a string of tokens parted by two marks: a space where a line must not end, and `~` where it may.
"""

import re

NAMES = ["a", "item", "max", "with", "results_so_far", "a_rather_long_name_for_such_a_small_thing"]
LITERALS = ["0", "42", "1.5e3", "true", "null", '"x"', "'y'", "'say \"é\"'", '"//雪"', '"' + "long" * 12 + '"']
TEXTS = ["Say", "\n\t\tindented\t\n", "\\`\\${", "//text", "word" * 15, "\n\n\n"]
OPERATORS = ["+", "-", "*", "/", "%", "&&", "||", "==", "!=", "<", ">=", "??"]
KEYS = ["from", "if", "schema", "'a b'"]


class Programs:
    def __init__(self, random):
        self.random = random
        self.comments = 0

    def program(self):
        frontmatter = self.pick("", "---\nmode:   prompt  # kept\n---\n", "// above\n\n---\nmode: prompt\n---\n")
        return frontmatter + re.sub(r"[ ~;]", self.space, f"~{self.statements(3)}~")

    def space(self, mark):
        if mark[0] == " " or (mark[0] == "~" and self.random.random() < 0.85):
            return self.pick(" ", " ", "  ", "\t")
        self.comments += 1
        note = f"// note {self.comments}"
        return self.pick("\n", "\n   ", "\n\n\n", f" {note} \n", f"\n{note}\n", f"\t{note}\n\n  {note}b\n\n")

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def several(self, make, least=0, separator=",~"):
        items = [make() for _ in range(self.random.randint(least, 3))]
        return separator.join(items) + (self.pick("", "~,") if items and "," in separator else "")

    def name(self):
        return self.pick(*NAMES)

    def statements(self, depth):
        return self.several(lambda: self.statement(depth), separator=";")

    def block(self, depth):
        return f"{{~{self.statements(depth - 1) if depth > 0 else ''}~}}"

    def statement(self, depth):
        def value():
            return self.expression(depth)

        def head():
            return self.pick(self.name, lambda: f"f(~{value()}~)~&&~{self.name()}")

        def body():
            return self.block(depth)

        def parameters():
            return self.several(lambda: f"{self.name()}~:~{self.type(1)}")

        return self.pick(
            lambda: f"let {self.pick('', 'mut ')}{self.name()}~=~{value()}",
            lambda: f"let a :~{self.type(2)} =~{value()}",
            lambda: f"a~{self.pick('=', '+=')}~{value()}",
            lambda: f"f(~{value()}~)",
            lambda: f"return {value()}",
            self.pick("break", "continue"),
            lambda: f"if {head()} {body()}",
            lambda: f"if {head()} {body()}~else~if {head()} {body()}~else~{body()}",
            lambda: f"defer {body()}",
            lambda: f"defer {{~if {head()}~{body()};for a~in~{head()}~{body()}~}}",
            lambda: f"while {head()} {body()}",
            lambda: f"for {self.pick('a', 'a ,~i')} in {head()} {body()}",
            lambda: f"\n///doc\nfn f (~{parameters()}~) :~{self.type(1)} {body()}",
            lambda: f"subagent fn f ( )~with {{~tools :~[~read~as~r~,~./b.theta~] ,~n : {{ m : - 1 }}~}} {body()}",
            lambda: f"schema S {{~{self.several(lambda: self.field_type(2))}~}}",
            lambda: f"schema S {self.pick('', 'by kind ')}=~{self.type(2)}",
            lambda: f"enum E {{~{self.several(lambda: self.pick('A', 'B =~1'), separator=self.pick(',~', ';'))}~}}",
            lambda: f"import {{~{self.several(lambda: self.name() + self.pick('', ' as b'), 1)}~}}~from './a.warp'",
        )

    def expression(self, depth):
        def inner():
            return self.expression(depth - 1)

        def operand():
            return self.operand(depth - 1)

        def branch():
            return self.pick(lambda: self.block(depth), lambda: f"{{ f({inner()}) }}")

        def arm():
            patterns = self.several(lambda: self.pattern(2), 1, "~|~")
            guard = self.pick("", lambda: f"~if f({inner()})")
            value = self.pick(inner, inner, "break", "return", lambda: f"return {inner()}", lambda: f"a +=~{inner()}")
            return f"{patterns}{guard}~=>~{value}"

        if depth <= 0:
            return self.pick(*NAMES, *LITERALS)
        return self.pick(
            lambda: self.operand(depth),
            lambda: self.operand(depth),
            lambda: f"{operand()}~{self.pick(*OPERATORS)}~{operand()}~{self.pick(*OPERATORS)}~{operand()}",
            lambda: f"{operand()}~?~{operand()}~:~{inner()}",
            lambda: f"{self.pick('!', '-', '- -')} {operand()}",
            lambda: f"match f({inner()}) {{~{self.several(arm)}~}}",
            lambda: f"if f({inner()}) {branch()} else {self.pick('', lambda: f'if a {branch()} else ')}{branch()}",
            lambda: f"par for a in f({inner()}) {self.pick('', 'max 2 ')}{self.block(depth)}",
            lambda: f"race for a in b {self.block(depth)}",
            lambda: f"par for a in b {self.pick('', 'max 2~')}key f({inner()})~after a . b {self.block(depth)}",
            lambda: f"{{~f({inner()})~}}",
        )

    def operand(self, depth):
        def inner():
            return self.expression(depth - 1)

        def spread():
            return f"... {inner()}"

        def field():
            return self.pick(lambda: f"{self.pick(*NAMES, *KEYS)} :~{inner()}", spread)

        def fields():
            return f"{{~{self.pick('', '', 'a ,~')}{self.several(field, 1)}~}}"

        def function():
            parameters = self.pick(self.name, "(~sum~,~item :~integer~)")
            return f"{parameters}~=>~{self.pick(inner, lambda: self.block(depth))}"

        def template():
            return self.several(lambda: self.pick(*TEXTS, lambda: f"${{~{inner()}~}}"), separator="")

        if depth <= 0:
            return self.pick(*NAMES, *LITERALS)
        return self.pick(
            lambda: f"(~{inner()}~)",
            lambda: f"[~{self.several(lambda: self.pick(inner, spread))}~]",
            lambda: f"[~a;{self.name()};{self.pick(*LITERALS)}~]",
            self.pick("Point {~a~}", "{~a~,~}"),
            lambda: f"a~. map (~{function()}~)~. reduce (~{function()}~,~{inner()}~)",
            lambda: f"(`{template()}`)",
            lambda: f"(agent {{~tools :~[~read~]~,~{self.several(field, 1)}~}})",
            lambda: f"{self.pick('a', 'a~. fork (~)', 'f ( ) ?')}@{self.pick('', '<Point>')}`{template()}`",
            lambda: f"[~{', '.join(['1000'] * self.random.randint(1, 30))}~]",
            lambda: f"{self.pick('', 'Point ')}{fields()}",
            lambda: f"{self.name()} (~{self.several(inner)}~){self.pick('', ' ?.a')}",
            lambda: f"invoke<~{self.type(1)}~>(~{self.several(inner)}~) with {fields()}",
            lambda: f"{self.operand(depth - 1)}~. join (~{self.several(inner)}~) [~{inner()}~] .~length",
            lambda: f"f(~{inner()}~) ?~. trim ( ) . split (~{inner()}~)~. join (~{inner()}~)",
            lambda: f"@{self.pick('', 'Point', lambda: f'<~{self.type(1)}~>')}`{template()}`",
        )

    def field_type(self, depth):
        name = self.pick(*NAMES, "from") + self.pick("", "", "?", " as 'Wire'", "? as 'Wire'", " as 'Wire'?")
        return self.pick("", "\n///doc\n") + f"{name}:~{self.pick('', '', '|~')}{self.type(depth - 1)}"

    def type(self, depth):
        def simple():
            if depth <= 0:
                return self.pick("string", "Point", "- 1", *LITERALS)
            return self.pick(
                lambda: self.type(0),
                lambda: f"array<~{self.type(depth - 1)}~>",
                lambda: f"map<string ,~{self.type(depth - 1)}~>",
                lambda: f"Result<~{self.type(depth - 1)}~,~QueryError~>",
                lambda: f"{{~{self.several(lambda: self.field_type(depth), 1)}~}}",
            )

        return self.several(simple, 1, "~|~")

    def pattern(self, depth):
        def inner():
            return self.pattern(depth - 1)

        if depth <= 0:
            return self.pick("_", "- 1", "Size . Small", *NAMES, *LITERALS)
        return self.pick(
            inner,
            lambda: f"Ok (~{self.several(inner, 1, '~|~')}~)",
            lambda: f"[~{self.several(inner)}~]",
            lambda: f"Point {{~{self.several(lambda: self.pick('a', f'b :~{inner()}'))}~}}",
        )
