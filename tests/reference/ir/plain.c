// C that reaches many instructions, constants and kinds of debug information. It includes nothing, so any target fits.
#define LIMIT 12
typedef __builtin_va_list va_list;
typedef float four __attribute__((vector_size(16)));
enum colour { RED = -3, GREEN, BLUE = 1 << 30 };
struct __attribute__((packed)) tight { char tag; long value; unsigned low : 3, high : 9; };
struct node { struct node *next; union { int whole; float part; }; double weights[LIMIT]; char tail[]; };

static const char banner[] = "quote \" backslash \\ newline \n \xff";
const double ratios[] = {0.1, 1e100, -0.0, 0.5, 1.0 / 3, 4.9e-324};
const short same[4] = {7, 7, 7, 7};
long double precise = 1.25L;
struct tight packed = {'x', -1, 5, 300};
const char *const inside = banner + 4;
volatile int signal_seen;
_Thread_local int per_thread = 3;
extern int weak_one __attribute__((weak));
int aligned __attribute__((aligned(64), visibility("hidden")));
extern void stop(const char *, ...) __attribute__((noreturn, cold));
extern void *allocate(unsigned long, unsigned long) __attribute__((malloc, alloc_size(1, 2)));

static inline int clamp(int value) { return value < 0 ? 0 : value > LIMIT ? LIMIT : value; }

int sum(int count, ...) {
  va_list rest;
  __builtin_va_start(rest, count);
  int total = 0;
  while (count--) total += __builtin_va_arg(rest, int);
  __builtin_va_end(rest);
  return total + per_thread + (&weak_one ? weak_one : 0);
}

double walk(const struct node *restrict node, enum colour colour) {
  double total = 0;
  for (; node; node = node->next) {
#pragma clang loop unroll(disable)
    for (int i = 0; i < clamp(node->whole); i++) total += node->weights[i] * ratios[i % 6];
    switch (colour) {
    case RED: total = -total; break;
    case GREEN: continue;
    case BLUE: goto done;
    default: stop(banner, total, precise);
    }
  }
done:
  return total;
}

four mix(four a, four b, int lane) {
  four c = __builtin_shufflevector(a, b, 0, 5, -1, 7) * (four){2, 2, 2, 2};
  c[lane] = b[1];
  return c;
}

int dispatch(unsigned code, int length) {
  static void *const places[] = {&&first, &&second};
  char scratch[length];
  scratch[0] = signal_seen;
  goto *places[code & 1];
first:
  __asm__ volatile("" : "+r"(code) : "r"(scratch) : "memory");
second:
  return code / 3 + packed.high + (allocate(code, 2) != 0);
}

int atomics(int *place, int expected) {
  __atomic_compare_exchange_n(place, &expected, 4, 1, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  __atomic_store_n(place, 9, __ATOMIC_RELEASE);
  return __atomic_fetch_nand(place, expected, __ATOMIC_RELAXED) + __atomic_load_n(place, __ATOMIC_SEQ_CST);
}

struct tight by_value(struct tight tight, struct node node) {
  tight.low = node.part;
  return tight;
}
