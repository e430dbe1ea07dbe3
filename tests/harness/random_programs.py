"""Random D programs about the calls of the workload scripted_calls, from a seed."""

import random

CALLS = ["pread64", "pwrite64", "fallocate", "faccessat"]
EVERY_PROBE = ", ".join(f"syscall::{call}:" for call in CALLS)

NUMBERS = ["0", "1", "2", "3", "7", "-1", "-2", "-3", "-7", "9", "100", "127", "128", "255",
           "-129", "1U", "7UL", "0x7fffffff", "0xffffffff", "0x7fffffffffffffff", "-1UL"]
NAMES = ["a", "ab", "seven77", "eight888", "eight8889", "fifteen-letters", "fifteen-letters!", ""]
TYPES = ["int8_t", "uint8_t", "short", "uint16_t", "int", "uint32_t", "int64_t", "uint64_t"]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
ARITHMETIC = ["+", "-", "*", "&", "|", "^"]
VARIABLES = ["self->a", "self->b", "self->c", "this->x", "total", "table[arg0]"]
DECLARATIONS = """self int64_t a; self int b; self uint8_t c; self string s; this int64_t x;
int64_t total; int64_t table[int64_t];
"""


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def number(self, depth: int = 2) -> str:
        """Turns on the event alone, and never faults."""
        if depth == 0 or self.chance(0.3):
            return self.pick("arg0", "arg2", "arg2", "arg3", "arg3", "errno", "(pid == $target)",
                             "(tid == pid)")
        inner, other = self.number(depth - 1), self.number(depth - 1)
        return self.pick(
            f"({self.pick(*TYPES)}){inner}",
            f"({inner} {self.pick(*ARITHMETIC)} {self.pick(other, *NUMBERS[:12])})",
            f"({inner} {self.pick('/', '%')} {self.pick(*NUMBERS[1:])})",
            f"({inner} {self.pick('<<', '>>')} {self.pick('1', '7', '31', f'({other} & 15)')})",
            f"({self.pick('-', '~', '!')}({inner}))",
            f"({other} > 2 ? {inner} : {self.pick(*NUMBERS)})",
            f"{self.pick('htons', 'ntohl')}({inner})")

    def stateless_test(self) -> str:
        if self.chance(0.25):
            return f'execname {self.pick("==", "==", "!=")} "{self.pick(*NAMES)}"'
        other = self.number(1) if self.chance(0.2) else self.pick(*NUMBERS)
        return f"{self.number()} {self.pick(*COMPARISONS)} {other}"

    def awkward_test(self) -> str:
        variable = self.pick(*VARIABLES)
        return self.pick(
            f"!{variable}", f"{variable} {self.pick(*COMPARISONS)} {self.pick(*NUMBERS[:8])}",
            f"(uint8_t){variable}", f"100 / {self.number(1)} > 1", f"{variable}++ > 1",
            f"({variable} = {self.number(1)}) > 2", "self->s != NULL", 'self->s == ""',
            f'probefunc == "{self.pick(*CALLS)}"', f"({self.stateless_test()} ^^ {variable})",
            '(probefunc == "faccessat" && probename == "entry" && copyinstr(arg1) == "y")')

    def test(self, depth: int = 2) -> str:
        if depth > 0 and self.chance(0.55):
            joined = self.pick(" && ", " && ", " || ").join(self.test(depth - 1) for _ in "ab")
            return f"{self.pick('', '', '', '!')}({joined})"
        if self.chance(0.3):
            return self.pick(*VARIABLES[:3])
        return self.awkward_test() if self.chance(0.25) else self.stateless_test()

    def statement(self, depth: int = 1) -> str:
        variable = self.pick(*VARIABLES[:3], *VARIABLES)
        if depth > 0 and self.chance(0.15):
            return f"if ({self.test(1)}) {{ {self.statement(0)} }} else {{ {self.statement(0)} }}"
        return self.pick(
            f"{variable} = 0;", f"{variable} = 0;", f"{variable} = 1;",
            f"{variable} = {self.number(1)};", f"{variable} = {self.pick(*VARIABLES)};",
            f"{variable}{self.pick('++', '--')};", f"self->s = {self.pick('NULL', 'execname')};",
            f"total = 100 / {self.number(0)};")

    def clause(self, number: int) -> str:
        probes = ", ".join(f"syscall::{call}:{self.pick('entry', 'entry', 'return')}"
                           for call in self.random.sample(CALLS, self.random.randint(1, 3)))
        statements = [self.statement() for _ in range(self.random.randint(0, 3))]
        report = f'printf("{number} %s %d %d %d %d\\n", probefunc, arg2, self->a, self->b, total);'
        statements.insert(self.random.randint(0, len(statements)), report)
        return f"{probes} /{self.test()}/ {{ {' '.join(statements)} }}\n"

    def program(self) -> str:
        clauses = [self.clause(number) for number in range(self.random.randint(2, 7))]
        if self.chance(0.1):
            clauses.append(f"ERROR {{ {self.pick(*VARIABLES[:3])} = 1; }}\n")
        return DECLARATIONS + "".join(clauses)

    def string_program(self) -> str:
        """One clause prints self->s and clears self->a. Others may set either without the other."""
        def clause(call: str, test: str, *statements: str) -> str:
            body = " ".join(self.random.sample(statements, len(statements)))
            return f"syscall::{call}:entry /{test}/ {{ {body} }}\n"

        def perhaps(statement: str) -> str:
            return self.pick(statement, statement, f"if (arg2 & 1) {statement}",
                             f"total = 100 / (arg3 & 1); {statement}")

        string = self.pick("execname", '"a"', 'strstr(execname, "e")')
        return (DECLARATIONS
                + clause("pread64", "arg0 == -3", perhaps("self->a = 1;"),
                         perhaps(f"self->s = {string};"))
                + clause("pwrite64", self.pick("self->a", "arg2 & 2"), perhaps("self->a = 0;"),
                         perhaps("self->s = NULL;"))
                + 'syscall::fallocate:entry /self->a/ { printf("%s %d\\n", self->s, arg2); '
                + "self->s = NULL; self->a = 0; }\n")

    def stateless_program(self) -> str:
        """Each probe has one clause, whose predicate the filter can evaluate whole."""
        return "".join(
            f"syscall::{call}:{name} /{self.stateless_test()} {self.pick('&&', '||')} "
            f"{self.stateless_test()}/ {{ @[probefunc, probename] = count(); }}\n"
            for call in CALLS for name in ("entry", "return"))
