struct point { int x, y; };
int report(const char *, int);

int first(struct point *point) { return report("first", point->x + 1); }

int second(struct point *point, int count) {
#if STEP
  extern void trace(const char *) __attribute__((cold));
  for (int i = 0; i < count; i++) trace("added");
#endif
  return point->y * count + 1;
}

int third(int value) { return report("third", value + 1); }
