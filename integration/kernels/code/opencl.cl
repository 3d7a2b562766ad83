// OpenCL's argument kinds and qualifiers.
//
// build: opencl.hsaco -cl-kernel-arg-info -c
// build: opencl.bc -cl-kernel-arg-info
// build: opencl.spv -O2
// build: opencl-O0.spv -O0

kernel void qualifiers(global const float* restrict in, global float* restrict out, global volatile int* flag,
                       constant float* table, local float* tile, float3 triple, char last) {
    tile[0] = in[0] + triple.z + last;
    out[*flag] = tile[1] * table[0];
}

kernel void handles(read_only image2d_t in, write_only image2d_t out, read_write image2d_t both, sampler_t sampler,
                    read_only pipe int source, write_only pipe int sink) {}
