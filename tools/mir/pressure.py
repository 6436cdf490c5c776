"""Seeded C programs with more live values than there are registers, and frames of every kind."""

import random

FRAMES = (
    "volatile unsigned long memory[8];",
    "volatile unsigned long memory[700];",
    "volatile unsigned long memory[9000];",
    "_Alignas(64) volatile unsigned long memory[600];",
    "_Alignas(4096) volatile unsigned long memory[20];",
    "volatile unsigned long *memory = __builtin_alloca(64 + seed % 32);",
    "_Alignas(128) volatile char wide[5000]; wide[9] = 1;"
    "volatile unsigned long *memory = __builtin_alloca(64 + seed % 9);",
)


def statements(chance: random.Random, integers: int, floats: int, depth: int) -> str:
    def integer() -> str:
        return f"i{chance.randrange(integers)}"

    def real() -> str:
        return f"f{chance.randrange(floats)}"

    def inner() -> str:
        return statements(chance, integers, floats, depth - 1)

    simple = (
        lambda: f"{integer()} = {integer()} {chance.choice('+-^*|')} {integer()} >> {chance.randrange(3)};",
        lambda: f"{integer()} += {chance.getrandbits(chance.choice([8, 20, 31]))}ul * {integer()};",
        lambda: f"{real()} = {real()} * 0.5 + (unsigned char){integer()};",
        lambda: f"{integer()} ^= (unsigned long){real()};",
        lambda: f"memory[{integer()} % 8] += {integer()}; {integer()} += memory[{chance.randrange(8)}];",
    )
    compound = (
        lambda: f"{integer()} = mix({', '.join(integer() for _ in range(11))});",
        lambda: f"if ({integer()} & 4) {{ {inner()} }} else {{ {inner()} }}",
        lambda: f"for (int n{depth} = {integer()} % 4; n{depth} > 0; --n{depth}) {{ {inner()} }}",
        lambda: f"switch ({integer()} % 6) {{ {' '.join(f'case {n}: {simple[n % 2]()} break;' for n in range(6))} }}",
    )
    return "\n".join(chance.choice(simple * 2 + (compound if depth else ()))() for _ in range(chance.randint(4, 14)))


def program(seed: int, functions: int) -> str:
    chance = random.Random(seed)
    parameters = ", ".join(f"unsigned long a{n}" for n in range(11))
    parts = [
        "int printf(const char *, ...);",
        f"__attribute__((noinline)) unsigned long mix({parameters}) {{ return a0 * 3 + (a8 ^ a9) - a10 + a7 + a3; }}",
    ]
    for index in range(functions):
        integers, floats = chance.randint(10, 60), chance.randint(2, 45)
        parts += [
            f"__attribute__((noinline)) unsigned long run{index}(unsigned long seed) {{ {FRAMES[index % len(FRAMES)]}",
            "for (int n = 0; n < 8; ++n) memory[n] = seed + n;",
            *(f"unsigned long i{n} = memory[{n % 8}] * {2 * n + 1};" for n in range(integers)),
            *(f"{chance.choice(['double', 'float'])} f{n} = memory[{n % 8}] % {n + 9};" for n in range(floats)),
            f"for (int round = seed % 3 + 3; round > 0; --round) {{ {statements(chance, integers, floats, 3)} }}",
            *(f"memory[0] = memory[0] * 33 + i{n};" for n in range(integers)),
            *(f"memory[1] += f{n};" for n in range(floats)),
            "return memory[0] + memory[1]; }",
        ]
    calls = "".join(f'printf("%lx\\n", run{index}(seed * 977));' for index in range(functions))
    return "\n".join([*parts, f"int main(void) {{ for (int seed = 1; seed < 9; ++seed) {{ {calls} }} }}"])
