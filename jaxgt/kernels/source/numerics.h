// Arithmetic and random numbers.
//
// The search amplifies rounding, so the compiler may not contract or reorder anything. Each
// multiply-add and each sum is written as XLA's CPU backend evaluates the plain path's.

template <class T> INLINE T lesser(T a, T b) { return a < b ? a : b; }
template <class T> INLINE T greater(T a, T b) { return a > b ? a : b; }

#ifdef __CUDACC__
INLINE Word bits_of(float x) { return __float_as_uint(x); }
INLINE float float_of(Word bits) { return __uint_as_float(bits); }
INLINE int count_ones(Word bits) { return __popc(bits); }
#else
#define fabsf __builtin_fabsf
#define ceilf __builtin_ceilf
#define rintf __builtin_rintf
#define sqrtf __builtin_sqrtf
#define floorf __builtin_floorf
#if defined(__FMA__) || defined(__aarch64__)
#define fmaf __builtin_fmaf
#else
INLINE float fmaf(float a, float b, float c) { return a * b + c; }
#endif
INLINE Word bits_of(float x) { Word bits; __builtin_memcpy(&bits, &x, 4); return bits; }
INLINE float float_of(Word bits) { float x; __builtin_memcpy(&x, &bits, 4); return x; }
INLINE int count_ones(Word bits) { return __builtin_popcount(bits); }
#endif

// Integers in the order of |x|, with NaN above infinity.
INLINE int magnitude_bits(float x) { return bits_of(x) & 0x7FFFFFFF; }

// ln 2 in two parts, of which the first has few bits, so that its multiples are exact.
constexpr float LN2_HIGH = 0.693359375f, LN2_LOW = -2.12194440e-4f;

// With the coefficients of Cephes. A library's would not vectorise, and would differ by device.
INLINE float exponential(float x) {
    x = x < -87.8f ? -87.8f : x;
    x = x > 88.8f ? 88.8f : x;
    float n = lesser(floorf(fmaf(x, 1.44269504f, 0.5f)), 127.0f);
    float r = fmaf(-n, LN2_LOW, fmaf(-n, LN2_HIGH, x));
    float p = fmaf(r, 1.9875691500e-4f, 1.3981999507e-3f);
    p = fmaf(fmaf(p, r, 8.3334519073e-3f), r, 4.1665795894e-2f);
    p = fmaf(fmaf(p, r, 1.6666665459e-1f), r, 0.5f);
    return (fmaf(p, r * r, r) + 1) * float_of(Word(int(n) + 127) << 23);
}

// Of a positive normal number, likewise.
INLINE float logarithm(float x) {
    int n = int(bits_of(x) - bits_of(0.70710678f)) >> 23;
    float r = float_of(bits_of(x) - (Word(n) << 23)) - 1;
    float p = fmaf(fmaf(r, 7.0376836292e-2f, -1.1514610310e-1f), r, 1.1676998740e-1f);
    p = fmaf(fmaf(fmaf(p, r, -1.2420140846e-1f), r, 1.4249322787e-1f), r, -1.6668057665e-1f);
    p = fmaf(fmaf(fmaf(p, r, 2.0000714765e-1f), r, -2.4999993993e-1f), r, 3.3333331174e-1f);
    float small = fmaf(p * r, r * r, n * LN2_LOW);
    return fmaf(float(n), LN2_HIGH, fmaf(-0.5f, r * r, r) + small);
}

// Giles (2010), "Approximating the erfinv function".
INLINE float inverse_erf(float x) {
    constexpr float CENTRE[] = {2.81022636e-08f, 3.43273939e-07f, -3.5233877e-06f,
                                -4.39150654e-06f, 0.00021858087f, -0.00125372503f,
                                -0.00417768164f, 0.246640727f, 1.50140941f};
    constexpr float TAIL[] = {-0.000200214257f, 0.000100950558f, 0.00134934322f,
                              -0.00367342844f, 0.00573950773f, -0.0076224613f,
                              0.00943887047f, 1.00167406f, 2.83297682f};
    float w = -logarithm((1 - x) * (1 + x)), p = 0;
    bool central = w < 5;
    w = central ? w - 2.5f : sqrtf(w) - 3;
    UNROLL for (int i = 0; i < 9; ++i) p = fmaf(p, w, central ? CENTRE[i] : TAIL[i]);
    return p * x;
}

// The sum of a·b over N rows, in the order of `total` in _xla/reductions.py. With no b, of a.
template <int N, bool PRODUCTS> INLINE float folded_sum(const float* a, const float* b) {
    auto term = [&](int i) { return PRODUCTS ? a[i] * b[i] : a[i]; };
    auto add = [&](int i, float sum) { return PRODUCTS ? fmaf(a[i], b[i], sum) : a[i] + sum; };
    if constexpr (N < 16) {
        float sum = 0;
        for (int i = 0; i < N; ++i) sum = add(i, sum);
        return sum;
    } else {
        constexpr int WIDTH = 8 * ((N + 127) / 128), WHOLE = N - N % WIDTH;
        float row[WIDTH], sum;
#pragma GCC unroll 1
        for (int j = 0; j < WIDTH; ++j) {
            float column = add(j, term(WIDTH + j));
#pragma GCC unroll 16
            for (int i = 2 * WIDTH; i < WHOLE; i += WIDTH) column = add(i + j, column);
            row[j] = column;
        }
        if constexpr (WIDTH == 8)
            sum = ((row[0] + row[4]) + (row[2] + row[6])) + ((row[1] + row[5]) + (row[3] + row[7]));
        else sum = folded_sum<WIDTH, false>(row, row);
        return sum + folded_sum<N - WHOLE, PRODUCTS>(a + WHOLE, b + WHOLE);
    }
}

template <int N> INLINE float dot(const float (&a)[places(N)], const float (&b)[places(N)]) {
    if constexpr (THREADS == 1) {
        return folded_sum<N, true>(a, b);
    } else {
        float sum = 0;
        each<0, N>([&](int k, int) { sum = fmaf(a[k], b[k], sum); });
        return team_sum(sum);
    }
}

// The twin of `Stream` in _xla/random.py.
struct Stream {
    Word high, low;

    static INLINE Word mix(Word word) {
        word = (word ^ word >> 16) * 0x85EBCA6Bu;
        word = (word ^ word >> 13) * 0xC2B2AE35u;
        return word ^ word >> 16;
    }
    static INLINE Word nth(Word bits, int index) { return mix(bits + Word(index) * 0x9E3779B9u); }

    INLINE void advance() {
        low += 0x7F4A7C15u;
        high += 0x9E3779B9u + (low < 0x7F4A7C15u);
    }
    INLINE Word bits(int purpose) const { return mix(mix(low) ^ (high + Word(purpose) * 0x632BE5ABu)); }
};

INLINE float uniform(Word bits) { return (int(bits >> 9) + 0.5f) * 0x1p-23f; }
INLINE float normal(Word bits) { return inverse_erf(2 * uniform(bits) - 1) * 1.41421356f; }
INLINE int below(Word bits, int count) { return lesser(int(uniform(bits) * count), count - 1); }
INLINE int lot(Word bits) { return bits >> 1; }
