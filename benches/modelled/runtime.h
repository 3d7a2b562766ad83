// What a benchmark's program asks of the modelled runtime, beyond HIP.
#pragma once
#include <stddef.h>
#include <stdint.h>

// A kernel's work, done on the host. `arguments` is laid out like a struct of its parameters.
typedef void NativeKernel(const void* arguments);

// Gives the kernel with this name a body. `sizes` has a digit for each parameter, which is its size in bytes.
void modelled_define(const char* name, const char* sizes, NativeKernel* body);

// For a kernel's body: where the bytes are that the device sees at `address`. The kernel is charged for one pass over them,
// at the device's speed or, if they are in host memory, the link's.
void* modelled_pass(const void* address, size_t size);

// The same place, free of charge, for checking results.
void* modelled_peek(const void* address);

// Seconds on the modelled clock, which CLOCK_MONOTONIC shows too.
double modelled_now(void);

// What the program does between these two takes no modelled time.
void modelled_pause(void), modelled_resume(void);

// Bytes that have crossed the link in copies, and in kernels' accesses to host memory.
extern uint64_t modelled_copied_bytes, modelled_remote_bytes;
