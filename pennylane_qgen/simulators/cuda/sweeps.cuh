// A sweep's steps, applied to tiles in shared memory and undone again.
//
// A tile is several small states side by side, or one slice of a large state. A thread takes four
// amplitudes at a time, always of the same sample.
//
// No two threads ever add to the same address, so sums round alike in every run.

enum { WARP = 32, MOST_THREADS = 256, MOST_PER_THREAD = 8, PER_SAMPLE = 4 };

extern __shared__ Complex tile[];

// `a` and `b` are bits of the tile, but `controls` and `values` are bits of the whole state.
// `source` is the gate's place in its row of the table, and `slot` that of its sums, or else -1.
struct alignas(16) Step {
    int kind, a, b, source, slot, signs;
    unsigned controls, values;
};

// Sample b is row b % n_rows, which has the first `count` amplitudes in one or two planes.
struct Source {
    const Real* values;
    Word n_rows, count, n_planes;
};

struct Sweep {
    const Step* steps;
    Word n_steps;
    const unsigned* offsets;
    Word outer_mask, n_wires, slice_bits, tile_bits, n_samples, n_parts;
    const Complex* shared_table;
    const Complex* sample_table;
    Word row_length;
};

// Where amplitude `i` lies in a tile. This spreads a step's accesses over the memory banks.
INLINE int place(int i) { return i ^ (i >> 4 & 3) * 5; }

// One thread's view of a tile.
struct Tile {
    const Sweep& sweep;
    Word first_sample;
    unsigned start;
    int size, slice_size, width, lane, base;
    Word sample;
    const Complex* own_row;

    INLINE Tile(const Sweep& sweep, Word group, Word slice) : sweep(sweep) {
        int sample_bits = sweep.tile_bits - sweep.slice_bits;
        first_sample = group << sample_bits, start = spread(slice, sweep.outer_mask);
        size = 1 << sweep.tile_bits, slice_size = 1 << sweep.slice_bits;
        // A sample has `width` threads, and its amplitudes begin at `base`.
        width = blockDim.x >> sample_bits, lane = threadIdx.x & (width - 1);
        base = threadIdx.x / width * slice_size, sample = first_sample + threadIdx.x / width;
        own_row = sweep.sample_table + (is_real() ? sample : first_sample) * sweep.row_length;
    }

    // The last tile is filled up with states that are 0.
    INLINE bool is_real() const { return sample < sweep.n_samples; }

    INLINE unsigned index(int i) const { return start | sweep.offsets[i & (slice_size - 1)]; }

    INLINE bool is_active(const Step& step, int i) const {
        return !step.controls || (index(i) & step.controls) == step.values;
    }

    INLINE const Complex* gate(const Step& step) const {
        return (step.kind & PER_SAMPLE ? own_row : sweep.shared_table) + step.source;
    }

    // The first amplitude of the sample's quad number `count`.
    INLINE int corner(const Step& step, int count) const {
        count += count & -min(step.a, step.b);
        return base + count + (count & -max(step.a, step.b));
    }

    INLINE void load(const Source& source, Complex* psi) const {
        const Real* row = source.values + sample % source.n_rows * source.count * source.n_planes;
        for (int i = lane; i < slice_size; i += width) {
            Complex x = {};
            if (Word at = index(i); is_real() && at < source.count)
                x = source.n_planes == 2 ? ((const Complex*)row)[at] : Complex{row[at], 0};
            psi[place(base + i)] = x;
        }
    }

    INLINE void store(const Complex* psi, Complex* states) const {
        if (!states || !is_real()) return;
        for (int i = lane; i < slice_size; i += width)
            states[(sample << sweep.n_wires) + index(i)] = psi[place(base + i)];
    }
};

INLINE int place(const Step& step, int i, int outcome) {
    return place(i) ^ place(outcome & 2 ? step.a : 0) ^ place(outcome & 1 ? step.b : 0);
}

INLINE Quad read(const Complex* psi, const Step& step, int i) {
    Quad x;
    UNROLL for (int k = 0; k < 4; k++) x.at[k] = psi[place(step, i, k)];
    return x;
}

INLINE void write(Complex* psi, const Step& step, int i, Quad x) {
    UNROLL for (int k = 0; k < 4; k++) psi[place(step, i, k)] = x.at[k];
}

// A UNITARY step. Every result is ready before any amplitude is overwritten.
__device__ void multiply(const Tile& t, const Step& step, Complex* psi, bool is_adjoint) {
    const Complex* matrix = t.gate(step);
    Complex results[MOST_PER_THREAD];
    for (int k = 0, i = t.lane; i < t.slice_size; k++, i += t.width) {
        results[k] = psi[place(t.base + i)];
        if (!t.is_active(step, i)) continue;
        Complex total = {};
        int r = squeeze(i, step.a), first = t.base + (i & ~step.a);
        for (int c = 0, offset = 0; c < step.b; c++, offset = (offset - step.a) & step.a) {
            Complex m = is_adjoint ? conj(matrix[c * step.b + r]) : matrix[r * step.b + c];
            add_product(total, m, psi[place(first + offset)]);
        }
        results[k] = total;
    }
    __syncthreads();
    for (int k = 0, i = t.lane; i < t.slice_size; k++, i += t.width)
        psi[place(t.base + i)] = results[k];
}

INLINE void apply(const Tile& t, const Step& step, Complex* psi) {
    int kind = step.kind & ~PER_SAMPLE;
    if (kind == DENSE) {
        Matrix m = *(const Matrix*)t.gate(step);
        for (int count = t.lane; count < t.slice_size / 4; count += t.width)
            if (int i = t.corner(step, count); t.is_active(step, i))
                write(psi, step, i, times<false>(m, read(psi, step, i)));
    } else if (kind == PHASE) {
        Complex z = *t.gate(step);
        for (int count = t.lane; count < t.slice_size / 4; count += t.width)
            if (int i = t.corner(step, count); t.is_active(step, i))
                write(psi, step, i, turned(z, step.signs, read(psi, step, i)));
    } else {
        multiply(t, step, psi, false);
    }
}

// Calls `work` on this block's tiles. A part is a share of the slices of one large state.
template <class Work>
INLINE void for_each_tile(const Sweep& sweep, Work work) {
    Word n_groups = ((sweep.n_samples - 1) >> (sweep.tile_bits - sweep.slice_bits)) + 1;
    Word n_slices = 1ll << (sweep.n_wires - sweep.slice_bits);
    for (Word item = blockIdx.x; item < n_groups * sweep.n_parts; item += gridDim.x) {
        Word group = item / sweep.n_parts, part = item % sweep.n_parts;
        for (Word slice = part; slice < n_slices; slice += sweep.n_parts)
            work(Tile(sweep, group, slice), part);
    }
}

struct Forward {
    Sweep sweep;
    Source source;
    Complex* states;
};

KERNEL __launch_bounds__(MOST_THREADS) forward(Forward job) {
    for_each_tile(job.sweep, [&](const Tile& t, Word) {
        t.load(job.source, tile);
        __syncthreads();
        for (int s = 0; s < job.sweep.n_steps; s++) {
            apply(t, Step(job.sweep.steps[s]), tile);
            __syncthreads();
        }
        t.store(tile, job.states);
    });
}

// Where a step's sums go, and how many neighbouring threads have a share in them.
struct Target {
    Real* sums;
    int width;
    bool is_real;
};

// A thread hands half of its N `values` to a partner, takes on the other half, and goes on with a
// partner twice as far away. In the end it has the sums from `first` on, and returns how many.
template <int N, int DISTANCE>
INLINE int exchange(Real* values, int width, int& first) {
    if constexpr (DISTANCE < WARP) {
        if (DISTANCE >= width) return N;
        bool is_upper = threadIdx.x & DISTANCE;
        if (N == 1) values[0] += __shfl_xor_sync(~0u, values[0], DISTANCE);
        UNROLL for (int k = 0; k < N / 2; k++) {
            Real low = values[k], high = values[k + N / 2], given = is_upper ? low : high;
            values[k] = (is_upper ? high : low) + __shfl_xor_sync(~0u, given, DISTANCE);
        }
        first += is_upper * (N / 2);
        int count = exchange<(N + 1) / 2, 2 * DISTANCE>(values, width, first);
        return N == 1 && is_upper ? 0 : count;
    } else {
        return N;
    }
}

// Adds up the N `values` of each of the target's threads.
template <int N>
INLINE void add_up(Real (&values)[N], Target target, Real* between_warps) {
    int first = 0, count = exchange<N, 1>(values, target.width, first);
    if (target.width > WARP) {
        between_warps[threadIdx.x] = values[0];
        __syncthreads();
        if ((threadIdx.x & (target.width - 1)) >= WARP) return;
        for (int k = WARP; k < target.width; k += WARP) values[0] += between_warps[threadIdx.x + k];
    }
    if (!target.is_real || !count) return;
    // An atomic addition needs no answer from memory, so the thread goes on at once.
    atomicAdd(target.sums + first, values[0]);
    if (count > 1)
        UNROLL for (int k = 1; k < N; k++)
            if (k < count) atomicAdd(target.sums + first + k, values[k]);
}

INLINE void add_outer(Real* sums, Complex lam, Complex psi) {
    Complex sum = {sums[0], sums[1]};
    add_product(sum, lam, conj(psi));
    sums[0] = sum.re, sums[1] = sum.im;
}

// The cotangent of a UNITARY step's matrix, 16 elements at a time.
INLINE void add_up_matrix(const Tile& t, const Step& step, Target target, Real* between_warps) {
    const Complex *psi = tile, *lam = tile + t.size;
    for (int first = 0; first < step.b * step.b; first += 16, target.sums += WARP) {
        Real sums[WARP] = {};
        for (int count = t.lane; count < t.slice_size / step.b; count += t.width) {
            int i = t.base + spread(count, (t.slice_size - 1) & ~step.a);
            if (!t.is_active(step, i)) continue;
            UNROLL for (int k = 0; k < 16; k++) {
                int r = spread((first + k) / step.b, step.a), c = spread(first + k, step.a);
                add_outer(sums + 2 * k, lam[place(i + r)], psi[place(i + c)]);
            }
        }
        add_up(sums, target, between_warps);
        __syncthreads();
    }
}

INLINE void undo(const Tile& t, const Step& step, Target target) {
    Complex *psi = tile, *lam = tile + t.size;
    Real* between_warps = (Real*)(lam + t.size);
    int kind = step.kind & ~PER_SAMPLE;
    if (kind == DENSE) {
        Matrix m = *(const Matrix*)t.gate(step);
        Real sums[WARP] = {};
        for (int count = t.lane; count < t.slice_size / 4; count += t.width) {
            int i = t.corner(step, count);
            if (!t.is_active(step, i)) continue;
            Quad x = times<true>(m, read(psi, step, i)), y = read(lam, step, i);
            write(psi, step, i, x), write(lam, step, i, times<true>(m, y));
            if (!target.sums) continue;
            UNROLL for (int k = 0; k < 16; k++) add_outer(sums + 2 * k, y.at[k / 4], x.at[k % 4]);
        }
        if (target.sums) add_up(sums, target, between_warps);
    } else if (kind == PHASE) {
        Complex z = conj(*t.gate(step));
        Real sums[1] = {};
        for (int count = t.lane; count < t.slice_size / 4; count += t.width) {
            int i = t.corner(step, count);
            if (!t.is_active(step, i)) continue;
            Quad x = read(psi, step, i), y = read(lam, step, i);
            sums[0] += slope(step.signs, x, y);
            write(psi, step, i, turned(z, step.signs, x));
            write(lam, step, i, turned(z, step.signs, y));
        }
        if (target.sums) add_up(sums, target, between_warps);
    } else {
        multiply(t, step, psi, true);
        __syncthreads();
        if (target.sums) add_up_matrix(t, step, target, between_warps);
        multiply(t, step, lam, true);
    }
}

struct Backward {
    Sweep sweep;
    Source psi, lam;
    Complex *psi_before, *lam_before;
    // A row for each block of threads, and a row for each part of each sample. Either may be null.
    Real* shared_sums;
    Word n_shared_sums;
    Real* sample_sums;
    Word n_sample_sums;
};

// The adjoint method: undo each step on the state and on its cotangent.
KERNEL __launch_bounds__(MOST_THREADS) backward(Backward job) {
    for_each_tile(job.sweep, [&](const Tile& t, Word part) {
        Word row = part * job.sweep.n_samples + t.sample;
        t.load(job.psi, tile), t.load(job.lam, tile + t.size);
        __syncthreads();
        for (int s = job.sweep.n_steps - 1; s >= 0; s--) {
            Step step = job.sweep.steps[s];
            bool is_own = step.kind & PER_SAMPLE;
            Real* sums = is_own ? job.sample_sums : job.shared_sums;
            Word first = is_own ? row * job.n_sample_sums : blockIdx.x * job.n_shared_sums;
            sums = sums && step.slot >= 0 ? sums + first + step.slot : nullptr;
            undo(t, step, {sums, is_own ? t.width : (int)blockDim.x, !is_own || t.is_real()});
            __syncthreads();
        }
        t.store(tile, job.psi_before), t.store(tile + t.size, job.lam_before);
    });
}
