/* The other half of first.c: a jump table, a constant pool, and the name of its own source. */
int report(const char *, int);
extern __attribute__((visibility("hidden"))) int history[24];

__attribute__((noinline, visibility("hidden"))) int classify(int x) {
  switch (x) {
  case 0: return report("none", x) + 3;
  case 1: return history[2] + 5;
  case 2: return report("a couple", x) * 7;
  case 3: return history[9] - 11;
  case 4: return report("several", x) ^ 13;
  case 5: return history[4] * 17;
  case 6: return report("half a dozen", x) - 19;
  case 7: return history[20] | 23;
  default: return -1;
  }
}

#ifdef WHERE
const char *where(void) { return __FILE__; }
#endif
