// Complex numbers, 4×4 matrices and index bits. The compiler is told what `Real` is.
//
// Every kernel takes one struct, all of whose fields are pointers or `Word`s of 64 bits.
// Cotangents follow torch: λ = ∂L/∂Re ψ + i ∂L/∂Im ψ.

typedef long long Word;

#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define KERNEL extern "C" __global__ void

// The kinds of step, as in circuits/program.py.
enum { DENSE, PHASE, UNITARY };

struct alignas(2 * sizeof(Real)) Complex {
    Real re, im;
};

struct alignas(16) Matrix {
    Complex at[4][4];
};

struct Quad {
    Complex at[4];
};

INLINE Complex conj(Complex x) { return {x.re, -x.im}; }

INLINE Complex operator*(Real x, Complex y) { return {x * y.re, x * y.im}; }

INLINE Complex operator*(Complex x, Complex y) {
    return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

INLINE void add_product(Complex& sum, Complex x, Complex y) {
    sum = {sum.re + x.re * y.re - x.im * y.im, sum.im + x.re * y.im + x.im * y.re};
}

template <bool IS_ADJOINT>
INLINE Quad times(const Matrix& m, Quad x) {
    Quad y = {};
    UNROLL for (int r = 0; r < 4; r++)
        UNROLL for (int c = 0; c < 4; c++)
            add_product(y.at[r], IS_ADJOINT ? conj(m.at[c][r]) : m.at[r][c], x.at[c]);
    return y;
}

// `signs` has two bits for each outcome, which hold its sign plus 1.
INLINE int sign_of(int signs, int outcome) { return (signs >> 2 * outcome & 3) - 1; }

INLINE Quad turned(Complex z, int signs, Quad x) {
    UNROLL for (int k = 0; k < 4; k++)
        if (int sign = sign_of(signs, k)) x.at[k] = Complex{z.re, sign * z.im} * x.at[k];
    return x;
}

// The derivative by the angle of a phase, from the amplitudes and their cotangents next to it.
INLINE Real slope(int signs, Quad psi, Quad lam) {
    Real total = 0;
    UNROLL for (int k = 0; k < 4; k++)
        total += sign_of(signs, k) * (lam.at[k] * conj(psi.at[k])).im;
    return total;
}

// The low bits of `value`, moved to the places that are set in `mask`.
INLINE unsigned spread(unsigned value, unsigned mask) {
    unsigned result = 0;
    for (; value && mask; value >>= 1, mask &= mask - 1) result |= (value & 1) * (mask & -mask);
    return result;
}

// The reverse of `spread`.
INLINE unsigned squeeze(unsigned value, unsigned mask) {
    unsigned result = 0;
    for (int k = 0; mask; k++, mask &= mask - 1) result |= (unsigned)!!(value & mask & -mask) << k;
    return result;
}

INLINE Word thread_number() { return (Word)blockIdx.x * blockDim.x + threadIdx.x; }
