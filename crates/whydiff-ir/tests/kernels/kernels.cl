// Kernels for the runner's tests and benchmark.

#ifdef __AMDGCN__
// What a device library would provide, on amdgcn's intrinsics and HSA's implicit arguments.
#define PICK(d, name) ((d) == 0 ? __builtin_amdgcn_##name##_x() : __builtin_amdgcn_##name##_y())
#define get_local_id(d) ((size_t)PICK(d, workitem_id))
#define get_group_id(d) ((size_t)PICK(d, workgroup_id))
#define get_local_size(d) ((size_t)PICK(d, workgroup_size))
#define get_global_size(d) ((size_t)PICK(d, grid_size))
#define get_global_offset(d) (((constant ulong *)__builtin_amdgcn_implicitarg_ptr())[5 + (d)])
#define get_global_id(d) (get_group_id(d) * get_local_size(d) + get_local_id(d) + get_global_offset(d))
#define barrier(flags) (__builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup"), __builtin_amdgcn_s_barrier())
#define atomic_add(place, value) __atomic_fetch_add(place, value, __ATOMIC_RELAXED)
#endif

// Sums each group's part of the input, pairwise.
kernel void reduce(global const float *in, global float *sums, local float *scratch) {
  uint at = get_local_id(0);
  scratch[at] = in[get_global_id(0)];
  for (uint width = get_local_size(0) / 2; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (at < width) scratch[at] += scratch[at + width];
  }
  if (at == 0) sums[get_group_id(0)] = scratch[0];
}

#define TILE 16

// The product of two square matrices, a tile at a time.
kernel void multiply(global const float *a, global const float *b, global float *product, int size) {
  local float left[TILE][TILE], right[TILE][TILE];
  int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int start = 0; start < size; start += TILE) {
    left[y][x] = a[row * size + start + x];
    right[y][x] = b[(start + y) * size + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  product[row * size + column] = sum;
}

#define BINS 64

// Counts hashes of the input in local memory, then adds the counts to the global ones.
kernel void histogram(global const uint *in, global uint *bins, uint count) {
  local uint counts[BINS];
  for (uint at = get_local_id(0); at < BINS; at += get_local_size(0)) counts[at] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint at = get_global_id(0); at < count; at += get_global_size(0))
    atomic_add(&counts[in[at] * 2654435761u >> 26], 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint at = get_local_id(0); at < BINS; at += get_local_size(0)) atomic_add(&bins[at], counts[at]);
}
