// Constructs that zstd and xz lack, for the checks against llc: each makes Machine IR of its own kind.

void use(void *, ...);
struct Guard {
  ~Guard();
};
struct Big {
  long words[700];
};
typedef float Floats __attribute__((vector_size(32)));
thread_local int counter;

int catches(int x) {
  Guard guard;
  try {
    use(&x);
  } catch (int caught) {
    return caught;
  }
  return 0;
}

int assembly(int x, int *p) {
  asm volatile("# %0 %1; '\"" : "+r"(x) : "m"(*p) : "memory");
  asm goto("# %l0" :: ::out);
  return x;
out:
  return 1;
}

long variadic(int count, ...) {
  __builtin_va_list list;
  __builtin_va_start(list, count);
  long sum = 0;
  while (count--)
    sum += __builtin_va_arg(list, long);
  return sum;
}

void frames(int size, Big big) {
  alignas(128) char aligned[200];
  use(__builtin_alloca(size), aligned, big, __builtin_frame_address(0));
}

int jumps(int x, int y) {
  static void *labels[] = {&&one, &&two};
  switch (x) {
  case 0: return y + counter;
  case 1: return y * 7;
  case 2: return y / x;
  case 3: goto *labels[y];
  case 4: __builtin_trap();
  case 5: return catches(y);
  }
one:
  use(labels);
two:
  return 2;
}

int atomics(int *p, char *q, int old) {
  __atomic_compare_exchange_n(p, &old, 1, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
  return __atomic_fetch_nand(q, 3, __ATOMIC_ACQ_REL) + old;
}

long double floats(float *__restrict out, const float *in, int count, double scale, Floats *v) {
  for (int i = 0; i < count; ++i)
    out[i] = in[i] > 2.5f ? in[i] * scale : __builtin_fabsf(in[i]);
  *v = __builtin_shufflevector(*v, v[1], 0, 9, 2, 11, 7, 5, 6, 1);
  return scale != 0.1 ? out[0] * 3.0L : (unsigned long)scale;
}
