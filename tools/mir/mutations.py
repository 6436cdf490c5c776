"""Seeded edits of one line of a Machine IR body, of the kinds that a faulty pass or a careless hand makes."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass

PHYSICAL = r"\$[a-z][a-z0-9_]*"
VIRTUAL = r"%\d+"
OPCODE = r"(?<![\w.@&$%-])[A-Z][A-Za-z0-9_]+(?= |$)"
CLASS = r"(?<=\d:)[a-z]\w+"
NUMBER = r"(?<= )-?\d+(?=,|$| ::)"
SUBREGISTER = r"(?<=\d)\.(?:sub|[a-z]sub|lo|hi)\w*"


@dataclass
class Site:
    """A line, and the function that it is in, which supplies replacements."""

    line: str
    function: str
    chance: random.Random

    def replace(self, pattern: str, make: Callable[[str], str]) -> str:
        found = list(re.finditer(pattern, self.line))
        if not found:
            return self.line
        match = self.chance.choice(found)
        return self.line[: match.start()] + make(match[0]) + self.line[match.end() :]

    def other(self, pattern: str) -> str:
        return self.chance.choice(sorted(set(re.findall(pattern, self.function, re.MULTILINE))) or ["0"])

    def swap(self, pattern: str) -> str:
        return self.replace(pattern, lambda _: self.other(pattern))


OPERAND = r", (?![^(]*\))[^,(:]+(?=,|$| ::)"
MUTATIONS: dict[str, Callable[[Site], str]] = {
    "delete": lambda site: "",
    "repeat": lambda site: f"{site.line}\n{site.line}",
    "insert": lambda site: f"{site.line}\n{site.other(r'^    [^;}{]*[A-Z][^}{]*?$')}",
    "opcode": lambda site: site.swap(OPCODE),
    "physical": lambda site: site.swap(PHYSICAL),
    "virtual": lambda site: site.swap(VIRTUAL),
    "class": lambda site: site.swap(CLASS),
    "block": lambda site: site.swap(r"%bb\.\d+"),
    "slot": lambda site: site.replace(r"%stack\.\d+", lambda _: "%stack.999"),
    "immediate": lambda site: site.replace(NUMBER, lambda _: str(site.chance.choice([-1, 3, 77, 4096, 1 << 33]))),
    "register for immediate": lambda site: site.replace(NUMBER, lambda _: site.other(f"{PHYSICAL}|{VIRTUAL}")),
    "immediate for register": lambda site: site.replace(f"(?<=, )(?:{PHYSICAL}|{VIRTUAL})(?=,|$)", lambda _: "5"),
    "drop operand": lambda site: site.replace(OPERAND, lambda _: ""),
    "add operand": lambda site: site.replace(OPERAND, lambda operand: operand * 2),
    "killed": lambda site: site.replace(f"(?<=[A-Z\\w,] )(?:{PHYSICAL}|{VIRTUAL})(?=,|$)", lambda use: f"killed {use}"),
    "dead": lambda site: site.replace(r"^    (?=.* = )(?!dead)", lambda indent: f"{indent}dead "),
    "drop flag": lambda site: site.replace(r"undef |implicit(-def)? |early-clobber ", lambda _: ""),
    "sub-register": lambda site: site.swap(SUBREGISTER),
    "add sub-register": lambda site: site.replace(r"%\d+(?=,|$)", lambda use: use + site.other(SUBREGISTER)),
    "drop sub-register": lambda site: site.replace(SUBREGISTER, lambda _: ""),
    "type": lambda site: site.swap(r"\((?:[sp]\d+|<\d+ x s\d+>)\)"),
    "direction": lambda site: site.replace(r"load \(\w+\) from", lambda load: f"store {load[5:-5]} into"),
}


def mutate(text: str, chance: random.Random) -> tuple[str, str, str]:
    """The name of a mutation, the changed line, and `text` with it."""
    bodies = list(re.finditer(r"^body: +\|\n(.*?)^\.\.\.", text, re.MULTILINE | re.DOTALL))
    while True:
        name, body = chance.choice(list(MUTATIONS)), chance.choice(bodies)
        lines = list(re.finditer(r"^    (?!DBG_)\S.*$", body[1], re.MULTILINE))
        for line in chance.sample(lines, min(len(lines), 20)):
            changed = MUTATIONS[name](Site(line[0], body[1], chance))
            if changed != line[0]:
                start = body.start(1)
                shown = changed or line[0]
                return name, shown, text[: start + line.start()] + changed + text[start + line.end() :]
