// Just enough of CUDA to run the kernels on a CPU. A block's threads are coroutines, and each one
// runs until it has to wait for the others.

#undef _FORTIFY_SOURCE
#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstring>
#include <random>
#include <ucontext.h>

using std::cos, std::max, std::min, std::sin;

#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(n)
#define __popc __builtin_popcount

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

static struct Thread {
    jmp_buf place;
    ucontext_t start;
    bool has_begun, is_done;
    int n_shuffles;
    double offered[2];
    char stack[1 << 16];
} threads[256];

static jmp_buf scheduler;

inline void __syncthreads() {
    if (!_setjmp(threads[threadIdx.x].place)) _longjmp(scheduler, 1);
}

template <class T>
T __shfl_xor_sync(unsigned, T value, int distance) {
    int turn = threads[threadIdx.x].n_shuffles++ % 2;
    threads[threadIdx.x].offered[turn] = value;
    __syncthreads();
    return threads[threadIdx.x ^ distance].offered[turn];
}

template <class T>
void atomicAdd(T* sum, T value) { *sum += value; }

#include "kernels.cu"

alignas(16) Complex tile[48 * 1024 / sizeof(Complex)];

static void (*body)();
static std::minstd_rand random_bits;

static void run_thread() {
    body();
    threads[threadIdx.x].is_done = true;
    _longjmp(scheduler, 1);
}

static void resume(Thread& thread) {
    if (_setjmp(scheduler)) return;
    if (thread.has_begun) _longjmp(thread.place, 1);
    thread.has_begun = true;
    thread.start.uc_stack = {thread.stack, 0, sizeof thread.stack};
    makecontext(&thread.start, run_thread, 0);
    setcontext(&thread.start);
}

static void run_block() {
    for (unsigned k = 0; k < blockDim.x; k++) {
        threads[k].has_begun = threads[k].is_done = threads[k].n_shuffles = 0;
        getcontext(&threads[k].start);
    }
    // The order changes at every wait, so that a missing barrier shows as a wrong result.
    while (!threads[0].is_done)
        for (unsigned k = 0, scramble = random_bits() % blockDim.x; k < blockDim.x; k++)
            if (threadIdx.x = k ^ scramble; !threads[threadIdx.x].is_done)
                resume(threads[threadIdx.x]);
}

// False if the struct has another size, or the kernel used more shared memory than it was given.
template <class Job, void kernel(Job)>
bool launch(int n_blocks, int n_threads, int n_bytes, const Word* words, int n_words) {
    static Job job;
    if (sizeof job != n_words * sizeof(Word) || n_bytes > sizeof tile) return false;
    memcpy(&job, words, sizeof job);
    memset(tile, -1, sizeof tile);
    body = [] { kernel(job); };
    gridDim.x = n_blocks, blockDim.x = n_threads;
    for (blockIdx.x = 0; blockIdx.x < n_blocks; blockIdx.x++)
        if (n_bytes) run_block();
        else for (threadIdx.x = 0; threadIdx.x < n_threads; threadIdx.x++) body();
    return std::count((char*)tile + n_bytes, (char*)tile + sizeof tile, char(-1)) ==
           sizeof tile - n_bytes;
}

#define EXPORT(Job, kernel)                                                        \
    extern "C" bool launch_##kernel(int a, int b, int c, const Word* words, int n) { \
        return launch<Job, kernel>(a, b, c, words, n);                             \
    }

EXPORT(Build, build)
EXPORT(Unbuild, unbuild)
EXPORT(Collect, collect)
EXPORT(Forward, forward)
EXPORT(Backward, backward)
EXPORT(Measure, measure)
EXPORT(PullBack, pull_back)
