/* A program that calls nothing but hipskip. */
#include "program.h"

int main(void) {
    unsigned words[] = {1, 2, 3}, add = 1, n = 3;
    hipskip_buffer *x, *y;
    hipskip_module* module;
    hipskip_kernel* assign;
    hipskip_guard* guard;
    OK(hipskip_buffer_create(words, sizeof words, &x));
    OK(hipskip_buffer_create(NULL, sizeof words, &y));
    OK(hipskip_module_load(KERNELS, &module));
    OK(hipskip_module_kernel(module, "assign", &assign));

    void *from = hipskip_buffer_device(x), *to = hipskip_buffer_device(y);
    const void* values[] = {&from, &to, &add, &n};
    const size_t sizes[] = {HIPSKIP_POINTER, HIPSKIP_POINTER, sizeof add, sizeof n};
    OK(hipskip_launch(assign, &(hipskip_config){{1, 1, 1}, {64, 1, 1}, 0, NULL}, values, sizes, 4));
    const unsigned* result = open_words(y, HIPSKIP_READ, 0, 3, &guard);
    printf("%u %u %u\n", result[0], result[1], result[2]);
    return hipskip_guard_close(guard);
}
