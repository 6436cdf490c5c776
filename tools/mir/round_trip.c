// Compresses and restores some text with zstd or xz, and prints a digest of the compressed bytes.

#include <stdio.h>
#include <string.h>

enum { SIZE = 60000 };
static unsigned char plain[SIZE], packed[2 * SIZE], restored[SIZE];

#ifdef WITH_ZSTD
#include "zstd.h"
static size_t round_trip(int level) {
  size_t size = ZSTD_compress(packed, sizeof packed, plain, SIZE, 1 + 2 * level);
  ZSTD_decompress(restored, SIZE, packed, size);
  return size;
}
#else
#include "lzma.h"
static size_t round_trip(int level) {
  size_t size = 0, read = 0, written = 0;
  uint64_t limit = UINT64_MAX;
  lzma_easy_buffer_encode(level % 7, level % 2 ? LZMA_CHECK_SHA256 : LZMA_CHECK_CRC64, NULL, plain, SIZE, packed, &size,
                          sizeof packed);
  lzma_stream_buffer_decode(&limit, 0, NULL, packed, &read, size, restored, &written, SIZE);
  return size;
}
#endif

int main(void) {
  unsigned state = 1;
  for (int at = 0; at < SIZE; ++at) {
    state = state * 1103515245 + 12345;
    plain[at] = at > 300 && state >> 29 ? plain[at - 1 - (at >> 6) % 251] : 'a' + (state >> 16) % 23;
  }
  for (int level = 0; level < 10; ++level) {
    memset(restored, 0, SIZE);
    size_t size = round_trip(level), digest = 0;
    for (size_t at = 0; at < size; ++at)
      digest = digest * 31 + packed[at];
    printf("%zu %zx\n", size, digest);
    if (memcmp(plain, restored, SIZE))
      return 1;
  }
}
