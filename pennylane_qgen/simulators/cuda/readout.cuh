// The probabilities of the outcomes of some index bits, or else the values of Pauli words.

struct PauliWord {
    unsigned flipped, signed_bits, n_ys;

    // What the word multiplies the amplitude `x` at `i` by, as it moves it to i ^ flipped.
    INLINE Complex times(unsigned i, Complex x) const {
        int power = n_ys + 2 * __popc(i & signed_bits);
        return (power & 2 ? -1 : 1) * (power & 1 ? Complex{-x.im, x.re} : x);
    }
};

struct Readout {
    // The least significant bit of an outcome comes first.
    const unsigned* bits;
    Word n_bits;
    const PauliWord* words;
    Word n_values, n_wires, n_samples;
    const Complex* states;
};

struct Measure {
    Readout readout;
    Word n_parts;
    Real* values;
};

// Each value is the sum of `n_parts` numbers, which neighbouring threads work out.
KERNEL measure(Measure job) {
    const Readout& r = job.readout;
    Word item = thread_number() / job.n_parts, sample = item / r.n_values, k = item % r.n_values;
    if (sample >= r.n_samples) return;
    const Complex* psi = r.states + (sample << r.n_wires);
    PauliWord word = r.n_bits ? PauliWord{} : r.words[k];
    unsigned fixed = 0, rest = (1ll << r.n_wires) - 1;
    for (int j = 0; j < r.n_bits; j++) fixed |= (k >> j & 1) * r.bits[j], rest &= ~r.bits[j];
    unsigned i = spread(thread_number() % job.n_parts, rest), stride = spread(job.n_parts, rest);
    Real total = 0;
    for (Word left = (1ll << (r.n_wires - r.n_bits)) / job.n_parts; left; left--) {
        unsigned at = fixed | i;
        total += (word.times(at, psi[at]) * conj(psi[at ^ word.flipped])).re;
        i = ((i | ~rest) + stride) & rest;
    }
    job.values[thread_number()] = total;
}

struct PullBack {
    Readout readout;
    const Real* d_values;
    Complex* lam;
};

// The cotangent of the states, from that of their values.
KERNEL pull_back(PullBack job) {
    const Readout& r = job.readout;
    Word sample = thread_number() >> r.n_wires;
    if (sample >= r.n_samples) return;
    unsigned i = thread_number() - (sample << r.n_wires), outcome = 0;
    const Complex* psi = r.states + (sample << r.n_wires);
    const Real* d_values = job.d_values + sample * r.n_values;
    Complex total = {};
    if (r.n_bits) {
        for (int j = 0; j < r.n_bits; j++) outcome |= (unsigned)!!(i & r.bits[j]) << j;
        total = d_values[outcome] * psi[i];
    } else {
        for (int k = 0; k < r.n_values; k++) {
            unsigned from = i ^ r.words[k].flipped;
            add_product(total, {d_values[k], 0}, r.words[k].times(from, psi[from]));
        }
    }
    job.lam[thread_number()] = 2 * total;
}
