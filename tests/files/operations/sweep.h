// Runs operations on every pair of edge values, and accumulates the results of each in a hash of its own.
// A test lists its operations in a macro, and prints one line for each, which covers all its widths.

section "data" { sums: bits64[64]; }

#define START word slot = sums;
#define NEXT slot = slot + 8;
#define ADD(value) bits64[slot] = (bits64[slot] ^ (bits64[slot] >> 31)) * 1000003 + %zx64(value);
#define SHOW(name) foreign "C" printf("%s %llx\n", #name, bits64[slot]); NEXT

#define INTEGERS(n, least, most) \
  section "rodata" { edges##bits##n: \
    bits##n 0; bits##n 1; bits##n 2; bits##n 7; bits##n n - 1; bits##n n; bits##n 33; bits##n 100; \
    bits##n -1; bits##n -2; bits##n -100; bits##n least; bits##n least + 1; bits##n most; bits##n most / 3; bits##n most / 7; }

INTEGERS(8, -0x80, 0x7f)
INTEGERS(16, -0x8000, 0x7fff)
INTEGERS(32, -0x80000000, 0x7fffffff)
INTEGERS(64, -0x8000000000000000, 0x7fffffffffffffff)

// Both zeros, ordinary numbers, the minimum and the maximum, both infinities and a NaN.
#define FLOATS(T, minus_zero, least, most, infinity, minus_infinity, nan) \
  section "rodata" { edges##T: \
    T 0.0; T minus_zero; T 1.0; T -1.0; T 0.1; T 2.5; T -3.5; T 127.9; T -128.9; T 16777217.0; \
    T least; T most; T infinity; T minus_infinity; T nan; T 4294967296.5; }

FLOATS(float32, 0x80000000, 0x1, 0x7f7fffff, 0x7f800000, 0xff800000, 0x7fc00000)
FLOATS(float64, 0x8000000000000000, 0x1, 0x7fefffffffffffff, 0x7ff0000000000000, 0xfff0000000000000, 0x7ff8000000000000)

// The bits of a NaN differ between machines, so it becomes -7.
#define ADD_FLOAT(n, value) float##n##_result = value; \
  if (%fne(float##n##_result, float##n##_result)) { float##n##_result = -7.0; } \
  ADD(%bitcast_bits##n(float##n##_result))

// Calls `on_T(a, b)` for each pair, through memory so that the operands are unknown to the compiler.
#define SWEEP(T, size) \
  section "data" { pointer_##T: word on_##T; } \
  sweep_##T() { \
    word pair = 0; \
  next: \
    call (word[pointer_##T])(T[edges##T + (pair >> 4) * size], T[edges##T + (pair & 15) * size]); \
    pair = pair + 1; \
    if (pair < 256) { goto next; } \
    return (); \
  }

#define SWEEP_INTEGERS SWEEP(bits8, 1) SWEEP(bits16, 2) SWEEP(bits32, 4) SWEEP(bits64, 8)
#define CALL_INTEGERS call sweep_bits8(); call sweep_bits16(); call sweep_bits32(); call sweep_bits64();
#define SWEEP_FLOATS SWEEP(float32, 4) SWEEP(float64, 8)
#define CALL_FLOATS call sweep_float32(); call sweep_float64();
