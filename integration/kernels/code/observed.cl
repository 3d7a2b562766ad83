// Kernels that let the value of a pointer out without storing it, and one that does not.
// build: observed.bc
// build: observed.spv

kernel void converted(global double* out, global char* kept) { *out = (double)(ulong)kept; }

kernel void compared(global int* out, global char* kept, global ulong* guess) { *out = (ulong)kept < *guess; }

kernel void copied(global int* out, global int* in) {
    if (in) *out = *in;
}
