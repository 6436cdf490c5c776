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


# Where the target has them, scalable vectors stay live throughout.
VECTORS = """
#ifdef __riscv_vector
#include <riscv_vector.h>
#define VECTORS_IN vuint32m1_t v1 = __riscv_vmv_v_x_u32m1(i1, 4); vuint32m4_t v4 = __riscv_vmv_v_x_u32m4(i2, 16); \\
  v4 = __riscv_vadd(v4, __riscv_vid_v_u32m4(16), 16); v1 = __riscv_vredsum(v4, v1, 16); \\
  vuint32m1x3_t v3 = __riscv_vlseg3e32_v_u32m1x3((const unsigned *)memory, 2);
#define VECTORS_OUT memory[0] += __riscv_vmv_x(__riscv_vredxor(v4, v1, 16)); \\
  __riscv_vsseg3e32_v_u32m1x3((unsigned *)memory + 2, v3, 2);
#else
#define VECTORS_IN
#define VECTORS_OUT
#endif
"""
MIX = f"unsigned long mix({', '.join(f'unsigned long a{n}' for n in range(11))})"


def function(chance: random.Random, name: str, frame: str, depth: int = 3) -> str:
    """It takes a seed, and gives a hash of all its values. One path needs no frame, and one ends in a tail call."""
    integers, floats = chance.randint(10, 60), chance.randint(2, 45)
    parts = [
        f"unsigned long {name}(unsigned long seed) {{ if (seed % 8 == 0) return seed; unsigned long sum; {{ {frame}",
        "for (int n = 0; n < 8; ++n) memory[n] = seed + n;",
        *(f"unsigned long i{n} = memory[{n % 8}] * {2 * n + 1};" for n in range(integers)),
        *(f"{chance.choice(['double', 'float'])} f{n} = memory[{n % 8}] % {n + 9};" for n in range(floats)),
        "VECTORS_IN",
        f"i0 += mix({', '.join(f'i{n % 10}' for n in range(11))});",
        f"for (int round = seed % 3 + 3; round > 0; --round) {{ {statements(chance, integers, floats, depth)} }}",
        *(f"memory[0] = memory[0] * 33 + i{n};" for n in range(integers)),
        *(f"memory[1] += f{n};" for n in range(floats)),
        "VECTORS_OUT",
        "sum = memory[0] + memory[1]; } return seed % 3 ? sum : last(sum); }",
    ]
    return "\n".join(parts)


def alone(seed: int) -> str:
    """One small function, `run`, for `harness.c` to call."""
    return (
        f"{VECTORS}{MIX}, last(unsigned long);\n{function(random.Random(seed), 'run', FRAMES[seed % len(FRAMES)], 1)}"
    )


def program(seed: int, functions: int) -> str:
    chance = random.Random(seed)
    parts = [
        f"{MIX} {{ return a0 * 3 + (a8 ^ a9) - a10 + a7 + a3; }}",
        "unsigned long last(unsigned long sum) { return sum * 5; }",
        *(function(chance, f"run{index}", FRAMES[index % len(FRAMES)]) for index in range(functions)),
    ]
    calls = "".join(f"sum = sum * 31 + run{index}(seed * 977);" for index in range(functions))
    run = f"unsigned long run(unsigned long seed) {{ unsigned long sum = 0; {calls} return sum; }}"
    return "\n".join([VECTORS, *(f"__attribute__((noinline)) {part}" for part in parts), run])
