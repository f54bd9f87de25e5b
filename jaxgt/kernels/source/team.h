// The team of threads that holds one run: a warp on a GPU, and a single thread on a CPU.
//
// Row i of the feature vector belongs to thread i % THREADS, which keeps it at place i / THREADS of
// its own arrays. Scalars are repeated in every thread, so the whole team takes each branch.

using Word = unsigned;
constexpr int NONE = -1;

#if WARP

#define INLINE __forceinline__
#define SHARED __shared__
#define UNROLL _Pragma("unroll")
constexpr int THREADS = 32;
constexpr Word ALL = 0xFFFFFFFFu;

INLINE int thread() { return threadIdx.x % THREADS; }
INLINE void synchronize() { __syncwarp(); }
INLINE int from_owner(int row, int value) { return __shfl_sync(ALL, value, row % THREADS); }

template <class T, class Combine> INLINE T butterfly(T value, Combine combine) {
    UNROLL for (int distance = THREADS / 2; distance; distance /= 2)
        value = combine(value, __shfl_xor_sync(ALL, value, distance));
    return value;
}
INLINE float team_sum(float x) { return butterfly(x, [](float a, float b) { return a + b; }); }

#if __CUDA_ARCH__ >= 800
INLINE int team_sum(int x) { return __reduce_add_sync(ALL, x); }
INLINE int team_max(int x) { return __reduce_max_sync(ALL, x); }
INLINE Word team_min(Word x) { return __reduce_min_sync(ALL, x); }
INLINE Word team_or(Word x) { return __reduce_or_sync(ALL, x); }
#else
INLINE int team_sum(int x) { return butterfly(x, [](int a, int b) { return a + b; }); }
INLINE int team_max(int x) { return butterfly(x, [](int a, int b) { return a > b ? a : b; }); }
INLINE Word team_min(Word x) { return butterfly(x, [](Word a, Word b) { return a < b ? a : b; }); }
INLINE Word team_or(Word x) { return butterfly(x, [](Word a, Word b) { return a | b; }); }
#endif

#else

#define INLINE inline __attribute__((always_inline))
#define SHARED
#define UNROLL
constexpr int THREADS = 1;

INLINE int thread() { return 0; }
INLINE void synchronize() {}
INLINE int from_owner(int, int value) { return value; }
template <class T> INLINE T team_sum(T x) { return x; }
INLINE int team_max(int x) { return x; }
INLINE Word team_min(Word x) { return x; }
INLINE Word team_or(Word x) { return x; }

#endif

// The length of a thread's array for so many rows. C++ has no empty arrays.
constexpr int places(int rows) { return rows ? (rows + THREADS - 1) / THREADS : 1; }
INLINE bool owns(int row) { return row % THREADS == thread(); }

// visit(place, row), for this thread's rows in [BEGIN, END).
template <int BEGIN, int END, class Visit> INLINE void each(Visit visit) {
    UNROLL for (int k = BEGIN / THREADS; k < (END + THREADS - 1) / THREADS; ++k) {
        int i = k * THREADS + thread();
        if (THREADS == 1 || (i >= BEGIN && i < END)) visit(k, i);
    }
}

// Writes one row of [BEGIN, END). An index known only at run time would put a GPU thread's array
// in memory, so there every place is tried.
template <int BEGIN, int END, class T, int N> INLINE void put(T (&array)[N], int row, T value) {
    if (THREADS == 1) array[row] = value;
    else each<BEGIN, END>([&](int k, int i) { array[k] = i == row ? value : array[k]; });
}

// The bit set of those j below COUNT for which test(place, j) holds, where j is row FIRST + j.
template <int FIRST, int COUNT, class Test> INLINE Word bit_set(Test test) {
    Word bits = 0;
    each<FIRST, FIRST + COUNT>([&](int k, int i) { bits |= Word(test(k, i - FIRST)) << (i - FIRST); });
    return team_or(bits);
}
