// Enough of CUDA to run the kernel's GPU code on a CPU, with a fiber for each of a warp's threads.
//
// A thread runs alone from one collective to the next, and the order of the threads is reversed at
// each. So a read that lacks its barrier sees a stale value, whichever thread writes it.

#undef _FORTIFY_SOURCE  // which refuses a jump to another stack
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static

struct { unsigned x; } static threadIdx, blockIdx;

namespace warp {

constexpr int SIZE = 32, STACK_BYTES = 1 << 16;
enum Collective { BARRIER, SHUFFLE, BUTTERFLY, ADD, MAX, MIN, OR, EXIT, PARTIAL };

static jmp_buf scheduler, fibers[SIZE];
static Collective waiting_at[SIZE];
static unsigned offered[SIZE], received[SIZE];
static void (*body)();

// Returns once every thread has come, with their values in `received`.
static __attribute__((noinline)) void meet(Collective kind, unsigned mask, unsigned value) {
    waiting_at[threadIdx.x] = mask == ~0u ? kind : PARTIAL;
    offered[threadIdx.x] = value;
    if (!_setjmp(fibers[threadIdx.x])) _longjmp(scheduler, 1);
}

template <class T> T exchange(Collective kind, unsigned mask, T value, unsigned from) {
    static_assert(sizeof value == 4);
    meet(kind, mask, __builtin_bit_cast(unsigned, value));
    return __builtin_bit_cast(T, received[from % SIZE]);
}

template <class T, class Combine> T reduce(Collective kind, unsigned mask, T value, Combine combine) {
    meet(kind, mask, value);
    T result = received[0];
    for (int i = 1; i < SIZE; ++i) result = combine(result, T(received[i]));
    return result;
}

static void fiber() {
    meet(BARRIER, ~0u, 0);
    body();
    meet(EXIT, ~0u, 0);
}

static __attribute__((noinline)) void start(int thread) {
    alignas(64) static char stacks[SIZE][STACK_BYTES];
    static ucontext_t context;
    memset(stacks[thread], 0xFF, STACK_BYTES);  // so that a variable that was never set is NaN
    getcontext(&context);
    context.uc_stack.ss_sp = stacks[thread];
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, fiber, 0);
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) setcontext(&context);
}

static __attribute__((noinline)) void resume(int thread) {
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) _longjmp(fibers[thread], 1);
}

// False if the threads part ways, which on a GPU is a hang or worse.
static bool run_block() {
    for (int thread = 0; thread < SIZE; ++thread) start(thread);
    for (int flip = blockIdx.x % 2 * (SIZE - 1); waiting_at[0] != EXIT; flip ^= SIZE - 1) {
        memcpy(received, offered, sizeof offered);
        for (int turn = 0; turn < SIZE; ++turn) resume(turn ^ flip);
        for (Collective kind : waiting_at)
            if (kind != waiting_at[0] || kind == PARTIAL) return false;
    }
    return true;
}

}  // namespace warp

inline void __syncwarp() { warp::meet(warp::BARRIER, ~0u, 0); }
template <class T> T __shfl_sync(unsigned mask, T value, int from) {
    return warp::exchange(warp::SHUFFLE, mask, value, from);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int distance) {
    return warp::exchange(warp::BUTTERFLY, mask, value, threadIdx.x ^ distance);
}

#if __CUDA_ARCH__ >= 800
template <class T> T __reduce_add_sync(unsigned mask, T value) {
    return warp::reduce(warp::ADD, mask, value, [](T a, T b) { return a + b; });
}
template <class T> T __reduce_max_sync(unsigned mask, T value) {
    return warp::reduce(warp::MAX, mask, value, [](T a, T b) { return a > b ? a : b; });
}
template <class T> T __reduce_min_sync(unsigned mask, T value) {
    return warp::reduce(warp::MIN, mask, value, [](T a, T b) { return a < b ? a : b; });
}
inline unsigned __reduce_or_sync(unsigned mask, unsigned value) {
    return warp::reduce(warp::OR, mask, value, [](unsigned a, unsigned b) { return a | b; });
}
#endif

extern "C" void advance(const unsigned*, unsigned*, const int*, unsigned*, unsigned*, int, int);

// As for cuLaunchKernel, `arguments` points to each of the kernel's. One call at a time.
extern "C" bool launch(unsigned num_blocks, void** arguments) {
    static void** given;
    given = arguments;
    warp::body = [] {
        auto words = [](int n) { return *static_cast<unsigned**>(given[n]); };
        auto count = [](int n) { return *static_cast<int*>(given[n]); };
        advance(words(0), words(1), (int*)words(2), words(3), words(4), count(5), count(6));
    };
#ifdef __SSE__  // --ftz=true
    unsigned mode = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(mode | 0x8040);
#endif
    bool together = true;
    for (blockIdx.x = 0; together && blockIdx.x < num_blocks; ++blockIdx.x)
        together = warp::run_block();
#ifdef __SSE__
    __builtin_ia32_ldmxcsr(mode);
#endif
    return together;
}
