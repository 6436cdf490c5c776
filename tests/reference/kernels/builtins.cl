// Each work-item applies built-in functions and operators to its own inputs, and writes the results in turn.
#define BEGIN(type) size_t id = get_global_id(0); global type *next = out + id * 256;
#define PUT(value) *next++ = (value);
#define PUT4(value) vstore4(value, 0, next); next += 4;

kernel void reals(global const float *in, global float *out) {
  BEGIN(float)
  float x = in[id * 4], y = in[id * 4 + 1], z = in[id * 4 + 2], size = fabs(x) + 0.5f, unit = x / 9, other;
  float4 v = vload4(id, in), w = v.wzxy * 0.75f;
  int exponent;
  PUT(sin(x)) PUT(cos(x)) PUT(tan(x)) PUT(asin(unit)) PUT(acos(unit)) PUT(atan(x)) PUT(atan2(x, y)) PUT(sinh(x))
  PUT(cosh(x)) PUT(tanh(x)) PUT(asinh(x)) PUT(acosh(size + 1)) PUT(atanh(unit)) PUT(exp(x)) PUT(exp2(x)) PUT(exp10(x))
  PUT(expm1(x)) PUT(log(size)) PUT(log2(size)) PUT(log10(size)) PUT(log1p(size)) PUT(pow(size, y)) PUT(pown(x, 3))
  PUT(powr(size, y)) PUT(sqrt(size)) PUT(rsqrt(size)) PUT(cbrt(x)) PUT(hypot(x, y)) PUT(erf(x)) PUT(erfc(x))
  PUT(tgamma(size)) PUT(lgamma(size)) PUT(floor(x)) PUT(ceil(x)) PUT(trunc(x)) PUT(round(x)) PUT(rint(x))
  PUT(fmod(x, size)) PUT(remainder(y, size)) PUT(fdim(x, y)) PUT(fmin(x, y)) PUT(fmax(x, y)) PUT(copysign(x, y))
  PUT(fma(x, y, z)) PUT(mad(x, y, z)) PUT(ldexp(x, 5)) PUT(ilogb(size)) PUT(sinpi(x)) PUT(cospi(x)) PUT(atanpi(x))
  PUT(sincos(x, &other)) PUT(other) PUT(fract(x, &other)) PUT(other) PUT(modf(x, &other)) PUT(other)
  PUT(frexp(x, &exponent)) PUT(exponent) PUT(clamp(x, -1.0f, 2.0f)) PUT(mix(x, y, 0.25f)) PUT(step(x, y)) PUT(sign(x))
  PUT(smoothstep(-4.0f, 4.0f, x)) PUT(degrees(x)) PUT(radians(x)) PUT(native_exp(unit)) PUT(native_divide(x, size))
  PUT(dot(v, w)) PUT(length(v)) PUT(distance(v, w)) PUT4(normalize(v)) PUT4(cross(v, w)) PUT4(max(v, 0.5f))
  PUT4(select(v, w, v < w)) PUT4(bitselect(v, w, (float4)(-0.0f))) PUT4(shuffle(v, (uint4)(id, 2, id + 5, 0)))
  PUT4(convert_float4(isgreater(v, w))) PUT4(convert_float4(convert_int4_rte(v))) PUT4(v / (fabs(w) + 1))
  PUT(isless(x, y)) PUT(isnan(x)) PUT(isfinite(x)) PUT(isnormal(x)) PUT(signbit(x)) PUT(any(v > 6)) PUT(all(v > -6))
  // Oclgrind 21.10 rounds a negative number the wrong way with _rtn and _rtp.
  PUT(convert_uchar_sat(x * 50)) PUT(convert_int_rtn(size)) PUT(convert_int_rtp(size)) PUT(v[id & 3]) PUT((double)x / 3)
  ushort stored[2];
  vstore_half(x, 1, (half *)stored);
  PUT(vload_half(1, (half *)stored))
}

typedef struct { char tag; short3 parts; long total; } Record;
constant int primes[] = {2, 3, 5, 7, 11, 13, 17, 19};

__attribute__((noinline)) Record bump(Record record, int by) {
  record.parts += (short3)(by, 1, record.tag);
  record.total = record.total * by + record.parts.z;
  return record;
}

kernel void integers(global const int *in, global int *out) {
  BEGIN(int)
  int a = in[id * 4], b = in[id * 4 + 1], c = in[id * 4 + 2], table[8] = {0};
  uint u = a, v = b;
  long wide = (long)a * b;
  int4 four = vload4(id, in);
  PUT(abs(a)) PUT(abs_diff(a, b)) PUT(abs_diff(u, v)) PUT(add_sat(a, b)) PUT(add_sat(u, v)) PUT(sub_sat(a, b))
  PUT(sub_sat(u, v)) PUT(hadd(a, b)) PUT(rhadd(u, v)) PUT(clz(u >> (v & 31))) PUT(popcount(a)) PUT(min(a, b))
  PUT(min(u, v)) PUT(max(a, b)) PUT(max(u, v)) PUT(clamp(a, -9, 1 << 30)) PUT(mul_hi(a, b)) PUT(mul_hi(u, v))
  PUT(mad_hi(a, b, c)) PUT(mad_sat(a >> 14, b >> 14, c)) PUT(mul24(a >> 9, b >> 9)) PUT(mad24(u >> 8, v >> 8, u))
  PUT(rotate(u, v)) PUT(upsample((short)a, (ushort)b)) PUT(mul_hi(wide, wide + c)) PUT(mul_hi((ulong)wide, ~0ul))
  PUT(a / (b >> 20 | 1)) PUT(a % (b >> 20 | 1)) PUT(u / (v >> 20 | 1)) PUT(u % (v >> 20 | 1)) PUT(a >> b) PUT(u >> b)
  PUT(u << b) PUT(wide >> 29) PUT(wide / 1000003) PUT((char)a * (uchar)b) PUT(a < b) PUT(u <= v) PUT(primes[a & 7])
  PUT(convert_short_sat(a >> 15)) PUT(convert_uint_sat(a)) PUT(convert_int_sat(u)) PUT(as_int((float)wide))
  PUT(as_int((float)u)) PUT(as_int(as_uchar4(a).wzyx + as_uchar4(b))) PUT(as_int2(wide).y) PUT(select(a, b, c & 1))
  PUT4(four * four.yzwx ^ four >> 3) PUT4(four > 0 ? four : ~four) PUT4(convert_int4(convert_char4_sat(four >> 23)))
  for (uint i = 0; i < (u & 31); i++) {
    switch ((v >> i) % 7) {
    case 0: table[i & 7] += i; break;
    case 3: table[c & 7] ^= b; break;
    case 4: continue;
    default: table[(i + 1) & 7]--;
    }
  }
  PUT4(vload4(0, table)) PUT4(vload4(1, table))
  Record record = {a, (short3)(b), wide}, bumped = bump(record, c);
  PUT(record.parts.x) PUT(bumped.parts.x) PUT(bumped.total)
  global int *cell = next++;
  PUT(atomic_add(cell, a)) PUT(atomic_sub(cell, b)) PUT(atomic_min(cell, c)) PUT(atomic_max((global uint *)cell, v))
  PUT(atomic_xor(cell, a)) PUT(atomic_and(cell, b)) PUT(atomic_or(cell, c)) PUT(atomic_inc(cell)) PUT(atomic_dec(cell))
  PUT(atomic_xchg(cell, a & 1)) PUT(atomic_cmpxchg(cell, 1, b))
  for (uint d = 0; d < 3; d++) {
    PUT(get_global_size(d)) PUT(get_local_size(d)) PUT(get_num_groups(d)) PUT(get_group_id(d)) PUT(get_local_id(d))
  }
}
