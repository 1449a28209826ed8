"""How a family of models changes with its number of qubits."""
