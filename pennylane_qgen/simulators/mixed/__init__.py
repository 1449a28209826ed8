"""The simulator of density matrices, which it writes as real vectors in the Pauli basis."""
