// From parameters to the table of gates that the sweeps read, and from their sums back.
//
// A launch serves one side: either the one row that the batch shares, or a row for each sample.
// A thread works on one column of a block's matrix, which is a state of two wires.

struct BlockStep {
    int kind, source, signs;
};

struct Gates {
    const BlockStep* block_steps;
    const int* block_starts;
    const Matrix* constants;
    const int* columns;
    const Real* scales;
    Word n_shared_numbers;
    const Real* shared;
    const Real* batched;
    Word n_batched, n_rows;

    INLINE Real parameter(int number, int plane, Word row) const {
        const Real* table = number < n_shared_numbers ? shared : batched + row * n_batched;
        return scales[2 * number + plane] * table[columns[2 * number + plane]];
    }

    INLINE Complex phase(int number, Word row) const {
        Real angle = parameter(number, 0, row);
        return {cos(angle), sin(angle)};
    }

    INLINE Quad column(int block, int c, Word row) const {
        Quad x = {};
        UNROLL for (int r = 0; r < 4; r++) x.at[r].re = r == c;
        for (int s = block_starts[block]; s < block_starts[block + 1]; s++) {
            BlockStep step = block_steps[s];
            x = step.kind == DENSE ? times<false>(constants[step.source], x)
                                   : turned(phase(step.source, row), step.signs, x);
        }
        return x;
    }
};

struct Build {
    Gates gates;
    Word first_block, n_blocks, first_phase, first_element, n_numbers, row_length;
    Complex* table;
};

// A row of the table is the side's blocks, and then its numbers.
KERNEL build(Build job) {
    Word n_items = 4 * job.n_blocks + job.n_numbers, row = thread_number() / n_items;
    int item = thread_number() % n_items;
    if (row >= job.gates.n_rows) return;
    Complex* table = job.table + row * job.row_length;
    if (item < 4 * job.n_blocks) {
        Quad x = job.gates.column(job.first_block + item / 4, item % 4, row);
        UNROLL for (int r = 0; r < 4; r++) table[item / 4 * 16 + 4 * r + item % 4] = x.at[r];
        return;
    }
    int number = job.first_phase + item - 4 * job.n_blocks;
    table[12 * job.n_blocks + item] =
        number < job.first_element
            ? job.gates.phase(number, row)
            : Complex{job.gates.parameter(number, 0, row), job.gates.parameter(number, 1, row)};
}

// A step that applies `block`: where its sums lie, and where the slopes of its phases go.
struct Use {
    int block, slot, first_slope;
};

struct Unbuild {
    Gates gates;
    const Use* uses;
    Word n_uses;
    const Real* sums;
    Word n_sums;
    Real* slopes;
    Word n_slopes;
};

// Each phase in a block gets four slopes, one from each column. The last phase comes first.
KERNEL unbuild(Unbuild job) {
    const Gates& gates = job.gates;
    Word row = thread_number() / (4 * job.n_uses);
    if (row >= gates.n_rows) return;
    int c = thread_number() % 4;
    Use use = job.uses[thread_number() / 4 % job.n_uses];
    const Real* d_matrix = job.sums + row * job.n_sums + use.slot;
    Real* slopes = job.slopes + row * job.n_slopes + use.first_slope + c;
    Quad psi = gates.column(use.block, c, row), lam;
    UNROLL for (int r = 0; r < 4; r++)
        lam.at[r] = {d_matrix[8 * r + 2 * c], d_matrix[8 * r + 2 * c + 1]};
    for (int s = gates.block_starts[use.block + 1] - 1; s >= gates.block_starts[use.block]; s--) {
        BlockStep step = gates.block_steps[s];
        if (step.kind == DENSE) {
            Matrix m = gates.constants[step.source];
            psi = times<true>(m, psi), lam = times<true>(m, lam);
        } else {
            *slopes = slope(step.signs, psi, lam), slopes += 4;
            Complex z = conj(gates.phase(step.source, row));
            psi = turned(z, step.signs, psi), lam = turned(z, step.signs, lam);
        }
    }
}

struct Collect {
    const int* starts;
    const int* places;
    const Real* weights;
    Word n_columns, n_rows;
    const Real* sums;
    Word n_sums;
    const Real* slopes;
    Word n_slopes;
    Real* out;
};

// A parameter's cotangent is a weighted sum of places in a row of sums, followed by its slopes.
KERNEL collect(Collect job) {
    Word row = thread_number() / job.n_columns, column = thread_number() % job.n_columns;
    if (row >= job.n_rows) return;
    Real total = 0;
    for (int k = job.starts[column]; k < job.starts[column + 1]; k++) {
        int place = job.places[k];
        total += job.weights[k] * (place < job.n_sums
                                       ? job.sums[row * job.n_sums + place]
                                       : job.slopes[row * job.n_slopes + place - job.n_sums]);
    }
    job.out[thread_number()] = total;
}
