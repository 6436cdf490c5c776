// Runs `run` on RV32 or RV64, without a C library, and prints its results with all that it must leave alone: the
// callee-saved registers, sp and the caller's frame. What it calls destroys all that a callee may.

#if __riscv_xlen == 64
#define STORE "sd"
#define LOAD "ld"
#else
#define STORE "sw"
#define LOAD "lw"
#endif
#define EACH ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11\n"

typedef unsigned long Word;

struct {
  unsigned long long integers[12], floats[12], canaries[12], result, stack;
} seen[12];

__attribute__((weak)) Word last(Word sum) {
  volatile char below[400];
  for (unsigned n = 0; n < sizeof below; ++n)
    below[n] = n;
  asm volatile(".irp r, t0,t1,t2,t3,t4,t5,t6,a1,a2,a3,a4,a5,a6,a7\n li \\r, 77\n fcvt.d.w f\\r, \\r\n .endr\n"
               ".irp r, a0,t7,t8,t9,t10,t11\n fcvt.d.w f\\r, t0\n .endr" ::
                   : "t0", "t1", "t2", "t3", "t4", "t5", "t6", "a1", "a2", "a3", "a4", "a5", "a6", "a7");
  return sum * 5 + (Word)__builtin_frame_address(0) % 16;
}

__attribute__((weak)) Word mix(Word a0, Word a1, Word a2, Word a3, Word a4, Word a5, Word a6, Word a7, Word a8, Word a9,
                               Word a10) {
  return last(a0 + 3 * a1 + 5 * a2 + 7 * a3 + 9 * a4 + 11 * a5 + 13 * a6 + 15 * a7 + 17 * a8 + 19 * a9 + 21 * a10);
}

// `checked` takes a seed, and where to put what it sees. Each seed gets another alignment of sp.
asm(".local state\n .comm state, 32, 8\n"
    "checked:\n lla t0, state\n" STORE " ra, 0(t0)\n" STORE " a1, 8(t0)\n" STORE " sp, 16(t0)\n"
    "addi sp, sp, -96\n andi sp, sp, -256\n andi t1, a0, 0xf0\n sub sp, sp, t1\n" STORE " sp, 24(t0)\n"
    // Known values go into the callee-saved registers and the caller's frame.
    EACH "li s\\n, 0x1234567 * (\\n + 1)\n fcvt.d.w fs\\n, s\\n\n fsqrt.d fs\\n, fs\\n\n fsd fs\\n, 8 * \\n(sp)\n"
    "not s\\n, s\\n\n .endr\n"
    "call run\n lla t0, state\n" LOAD " a1, 8(t0)\n" LOAD " t1, 24(t0)\n"
    // What is left of them goes into `seen`.
    EACH STORE " s\\n, 8 * \\n(a1)\n fsd fs\\n, 96 + 8 * \\n(a1)\n"
    "fld ft0, 8 * \\n(t1)\n fsd ft0, 192 + 8 * \\n(a1)\n .endr\n"
    "sub t1, t1, sp\n" STORE " a0, 288(a1)\n" STORE " t1, 296(a1)\n" LOAD " ra, 0(t0)\n" LOAD " sp, 16(t0)\n ret\n");

// Tries twelve seeds, writes `seen`, and exits.
asm(".globl _start\n _start:\n" EACH "li a0, 977 * \\n\n lla a1, seen + 304 * \\n\n call checked\n .endr\n"
    "li a0, 1\n lla a1, seen\n li a2, 304 * 12\n li a7, 64\n ecall\n"
    "li a0, 0\n li a7, 93\n ecall");
