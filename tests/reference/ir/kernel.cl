// OpenCL with every address space, vectors, half, images and barriers.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
constant float4 weights[2] = {(float4)(0.1f, 0.2f, 0.3f, 0.4f), (float4)(1.0f)};
constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_FILTER_NEAREST;

typedef struct { uchar3 colour; half gain; } Pixel;

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void blur(read_only image2d_t image, global Pixel *out, local float *scratch, volatile global int *count) {
  local float4 tile[64];
  size_t at = get_local_id(0);
  tile[at] = read_imagef(image, nearest, (int2)(at, get_group_id(0))) * weights[at & 1];
  barrier(CLK_LOCAL_MEM_FENCE);
  scratch[at] = dot(tile[(at + 1) % 64].wzyx, tile[at]) / 3.0f;
  out[at].colour = convert_uchar3_sat(tile[at].xyz);
  out[at].gain = out[at].gain * 1.5h;
  if (scratch[at] > 1.0f) atomic_inc(count);
}
