/* A string whose length is stated in code and in data. Each macro makes one of them wrong. */
#ifndef STAMP
#define STAMP "built on May 1 2020"
#endif
#ifndef IN_CODE
#define IN_CODE 0
#endif
#ifndef IN_DATA
#define IN_DATA 0
#endif

int put(const char *, unsigned long);

struct slice {
  const char *start;
  unsigned long length;
} banner = {STAMP, sizeof STAMP - 1 + IN_DATA};

int greet(void) { return put(STAMP, sizeof STAMP - 1 + IN_CODE) + 1; }
