#include <stdio.h>

__attribute__((noinline)) int may_try_again(int attempts) { return attempts < LIMIT; }

int main(int count, char **words) {
  puts("greet, built on " BUILT);
  for (int attempts = 1; attempts < count && may_try_again(attempts); attempts++)
    printf("Hello, %s\n", words[attempts]);
  return 0;
}
