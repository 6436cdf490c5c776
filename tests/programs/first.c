/* A small program with most things that hold an address. Each macro plants one change. */
#define KEEP __attribute__((noinline))
#define HIDDEN __attribute__((visibility("hidden")))

#ifndef STAMP
#define STAMP "built on May 1 2020"
#endif
#ifndef FACTOR
#define FACTOR 77
#endif
#ifndef TWICE
#define TWICE 2
#endif
#ifndef CALLEE
#define CALLEE twice
#endif
#ifndef COUNTER
#define COUNTER hits
#endif
#ifndef WEIGHT
#define WEIGHT 4001
#endif

int report(const char *, int);
HIDDEN int classify(int);

HIDDEN int hits, misses, history[24];
HIDDEN int weights[8] = {1009, 2003, 3001, WEIGHT, 5003, 6007, 7001, 8009};
static const char *const names[] = {"alpha", "beta", "gamma ray", "ray", "z"};

KEEP const char *stamp(void) { return STAMP; }

KEEP int grows(int x) {
#ifdef GROW
  for (int i = 0; i < x; i++)
    misses ^= weights[i & 7] << (i & 3);
  report("a message that is new", misses);
#endif
  return report("growing", x) + 1;
}

KEEP HIDDEN int twice(int x) { return TWICE * x + misses++; }
KEEP HIDDEN int thrice(int x) { return 3 * x + hits++; }

KEEP int victim(int x) {
  COUNTER += x * FACTOR;
  return CALLEE(x) + weights[x & 7];
}

KEEP int bystander(int x) {
  history[x & 15] = hits + misses;
  return report(names[(unsigned)x % 5], twice(x) + thrice(x) + classify(x));
}

int (*dispatch[])(int) = {twice, thrice, victim, bystander};
