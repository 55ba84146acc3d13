"""CasADi expressions as machine code: named vectors, discrete filters and compiled kernels."""
