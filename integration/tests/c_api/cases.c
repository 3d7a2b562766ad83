/* cases NAME runs one case; with no name it lists those that need no special set-up. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>

#include "program.h"

enum { N = 1000, BYTES = 4 * N };

static hipskip_buffer* counting_from(unsigned start) {
    unsigned words[N];
    hipskip_buffer* buffer;
    for (int i = 0; i < N; i++) words[i] = start + i;
    OK(hipskip_buffer_create(words, BYTES, &buffer));
    return buffer;
}

static unsigned word(hipskip_buffer* buffer, size_t index) {
    hipskip_guard* guard;
    unsigned value = *open_words(buffer, HIPSKIP_READ, index, 1, &guard);
    OK(hipskip_guard_close(guard));
    return value;
}

static void set_word(hipskip_buffer* buffer, size_t index, unsigned value) {
    hipskip_guard* guard;
    *open_words(buffer, HIPSKIP_OVERWRITE, index, 1, &guard) = value;
    OK(hipskip_guard_close(guard));
}

static int has_moved(uint64_t up, uint64_t down) {
    hipskip_statistics statistics;
    OK(hipskip_get_statistics(&statistics));
    return statistics.uploaded_bytes == up && statistics.downloaded_bytes == down;
}

static int reasons_say(const char* text) {
    const char* reasons;
    OK(hipskip_get_reasons(&reasons));
    return strstr(reasons, text) != NULL;
}

/* Most cases work from x to y. */
static hipskip_buffer *x, *y;
static unsigned *on_x, *on_y;
static Kernel assign;

static void set_up(void) {
    x = counting_from(0), y = counting_from(5000), assign = load("assign");
    on_x = hipskip_buffer_device(x), on_y = hipskip_buffer_device(y);
}

static void tear_down(void) {
    hipskip_buffer_destroy(x);
    hipskip_buffer_destroy(y);
    hipskip_kernel_destroy(assign.own);
}

static void moves_only_what_is_needed(Route route) {
    const char* decisions;
    OK(hipskip_buffer_set_name(x, "input"));
    for (int i = 0; i < 3; i++) OK(run(assign, route, NULL, on_x, on_y, 7, N));
    EXPECT(has_moved(BYTES, 0));
    EXPECT(word(x, 9) == 9 && word(y, 9) == 16 && word(y, 9) == 16 && has_moved(BYTES, 4));
    set_word(x, 9, 100);
    OK(run(assign, route, NULL, on_x, on_y, 7, N));
    EXPECT(word(y, 9) == 107 && has_moved(BYTES + 4, 8));
    OK(hipskip_get_decisions(&decisions));
    EXPECT(strstr(decisions, "upload of bytes 36..40 of buffer `input` for assign, argument 0"));
    EXPECT(reasons_say("no upload") && !reasons_say("eager"));
}

static void hips_launch_moves_only_what_is_needed(void) { moves_only_what_is_needed(THROUGH_HIP); }
static void own_launch_moves_only_what_is_needed(void) { moves_only_what_is_needed(THROUGH_HIPSKIP); }

static void discarded_and_zeroed_bytes_do_not_move(void) {
    Kernel odd = load("assign_odd");
    OK(hipskip_buffer_zero(x, 0, BYTES - 4));
    OK(hipskip_buffer_discard(y, 0, BYTES));
    OK(run(odd, THROUGH_HIP, NULL, on_x, on_y, 1, N));
    EXPECT(word(x, 3) == 0 && word(y, N - 1) == N && has_moved(4, 4));
    hipskip_kernel_destroy(odd.own);
}

static void work_under_an_open_guard_is_refused(void) {
    hipskip_guard *guard, *second;
    void* data;
    unsigned* words = open_words(y, HIPSKIP_READ, 10, 10, &guard);
    FAILS(run(assign, THROUGH_HIP, NULL, on_x, on_y, 1, N), ILLEGAL_STATE, "read guard");
    EXPECT(hipGetLastError() == ILLEGAL_STATE && hipGetLastError() == 0);
    FAILS(run(assign, THROUGH_HIPSKIP, NULL, on_x, on_y, 1, N), HIPSKIP_STATUS_CONFLICT, "assign");
    FAILS(hipMemsetAsync(on_y, 0, BYTES, NULL), ILLEGAL_STATE, "hipMemsetAsync");
    FAILS(hipskip_buffer_open(x, HIPSKIP_READ, 0, 4, &second, &data), HIPSKIP_STATUS_EARLIER_FAILURE, "refused");
    FAILS(hipskip_buffer_open(y, HIPSKIP_WRITE, 0, BYTES, &second, &data), HIPSKIP_STATUS_CONFLICT, "read guard");
    FAILS(hipskip_buffer_zero(y, 0, BYTES), HIPSKIP_STATUS_CONFLICT, "read guard");
    OK(run(assign, THROUGH_HIP, NULL, on_y, on_x, 1, N));
    OK(run(assign, THROUGH_HIP, NULL, on_x, on_y, 1, 10));
    EXPECT(words[0] == 5010 && !second && !data);
    OK(hipskip_guard_close(guard));
    EXPECT(word(y, 9) == 5011 && word(y, 10) == 5010);
}

static void bad_arguments_are_explained(void) {
    hipskip_buffer* buffer = x;
    hipskip_guard* guard;
    hipskip_module* module;
    hipskip_kernel* kernel;
    void* data;
    int invalid = HIPSKIP_STATUS_INVALID_ARGUMENT, n = N;
    FAILS(hipskip_buffer_create(NULL, 4, NULL), invalid, "null");
    FAILS(hipskip_buffer_create(NULL, SIZE_MAX, &buffer), HIPSKIP_STATUS_OUT_OF_MEMORY, "memory");
    FAILS(hipskip_buffer_create(NULL, (size_t)1 << 60, &buffer), HIPSKIP_STATUS_OUT_OF_MEMORY, "hipMalloc");
    EXPECT(!buffer && !hipskip_buffer_size(NULL) && !hipskip_buffer_device(NULL) && !hipskip_guard_close(NULL));
    hipskip_buffer_destroy(NULL), hipskip_module_destroy(NULL), hipskip_kernel_destroy(NULL);
    FAILS(hipskip_buffer_open(NULL, HIPSKIP_READ, 0, 0, &guard, &data), invalid, "the buffer is null");
    FAILS(hipskip_buffer_open(x, HIPSKIP_READ, 0, 0, &guard, NULL), invalid, "null");
    FAILS(hipskip_buffer_open(x, 0, 0, 4, &guard, &data), invalid, "HIPSKIP_READ");
    FAILS(hipskip_buffer_open(x, HIPSKIP_READ, 1, BYTES, &guard, &data), invalid, "4000 bytes at offset 1");
    FAILS(hipskip_buffer_discard(x, 8, SIZE_MAX - 3), invalid, "not within");
    FAILS(hipskip_buffer_set_name(x, NULL), invalid, "the name");
    FAILS(hipskip_get_statistics(NULL), invalid, "null");
    FAILS(hipskip_module_load("missing.hsaco", &module), HIPSKIP_STATUS_BAD_MODULE, "missing.hsaco");
    FAILS(hipskip_module_load_data("no code", 7, &module), HIPSKIP_STATUS_BAD_MODULE, "the image");
    OK(hipskip_module_load(KERNELS, &module));
    FAILS(hipskip_module_kernel(module, "absent", &kernel), HIPSKIP_STATUS_BAD_MODULE, "absent");
    hipskip_module_destroy(module);

    const void* values[] = {&on_x, &on_y, &n, &n};
    Route own = THROUGH_HIPSKIP;
    FAILS(launch(assign, own, NULL, N, values, (size_t[]){0, 0, 4}, 3), invalid, "takes 4 arguments");
    FAILS(launch(assign, own, NULL, N, values, (size_t[]){0, 8, 4, 4}, 4), invalid, "argument 1: it is a pointer");
    FAILS(launch(assign, own, NULL, N, values, (size_t[]){0, 0, 4, 8}, 4), invalid, "argument 3: it is a value of 4");
    FAILS(launch(assign, own, NULL, N, NULL, NULL, 4), invalid, "null");
    FAILS(hipskip_launch(assign.own, NULL, values, NULL, 4), invalid, "configuration");
    FAILS(run(assign, own, NULL, on_x, on_y, 0, N + 1), invalid, "up to byte 4004");
    EXPECT(hipFree(on_x) == INVALID_VALUE);
    EXPECT(word(x, 1) == 1 && word(y, 1) == 5001);
}

static void handles_may_go_in_any_order(void) {
    hipskip_buffer *empty, *brief = counting_from(1);
    hipskip_guard* guard;
    OK(hipskip_buffer_create(NULL, 0, &empty));
    open_words(empty, HIPSKIP_WRITE, 0, 0, &guard);
    OK(hipskip_guard_close(guard));
    hipskip_buffer_destroy(empty);
    OK(run(assign, THROUGH_HIP, NULL, hipskip_buffer_device(brief), on_y, 0, N));
    unsigned* words = open_words(brief, HIPSKIP_READ, 0, N, &guard);
    hipskip_buffer_destroy(brief);
    EXPECT(words[N - 1] == N);
    OK(hipskip_guard_close(guard));
    EXPECT(word(y, 4) == 5);
}

/* The shim skips a repeated copy unless it knows of the kernel in between. */
static void the_shim_hears_of_own_launches(void) {
    enum { MANY = 1 << 16 };
    static unsigned ones[MANY], seen[MANY];
    unsigned* plain;
    for (int i = 0; i < MANY; i++) ones[i] = 1;
    OK(hipMalloc(&plain, sizeof ones));
    for (unsigned round = 0; round < 8; round++) {
        for (int i = 0; i < 4; i++) OK(hipMemcpy(plain, ones, sizeof ones, DEFAULT_DIRECTION));
        OK(hipMemcpy(seen, plain, sizeof seen, DEFAULT_DIRECTION));
        EXPECT(seen[3] == 1);
        OK(run(assign, THROUGH_HIPSKIP, NULL, on_x, plain, round, N));
        OK(hipMemcpy(seen, plain, sizeof seen, DEFAULT_DIRECTION));
        EXPECT(seen[3] == 3 + round);
    }
    OK(hipFree(plain));
}

static void guards_serve_as_host_memory_for_copies(void) {
    hipskip_guard* guard;
    Handle stream;
    unsigned* plain;
    OK(hipStreamCreateWithFlags(&stream, NON_BLOCKING));
    OK(hipMalloc(&plain, BYTES));
    for (unsigned round = 0; round < 6; round++) {
        OK(run(assign, THROUGH_HIP, stream, on_x, plain, round / 2, N));
        unsigned* words = open_words(y, HIPSKIP_OVERWRITE, 0, N, &guard);
        for (int again = 0; again < 3; again++) OK(hipMemcpyAsync(words, plain, BYTES, DEFAULT_DIRECTION, stream));
        OK(hipStreamSynchronize(stream));
        EXPECT(words[5]++ == 5 + round / 2);
        OK(hipskip_guard_close(guard));
    }
}

static void graphs_are_planned_and_guards_open_during_captures(void) {
    Handle stream;
    OK(hipStreamCreateWithFlags(&stream, 0));
    OK(run(assign, THROUGH_HIP, stream, on_x, on_y, 1, N));
    OK(hipStreamBeginCapture(stream, GLOBAL_CAPTURE));
    hipskip_buffer* late = counting_from(9000);
    EXPECT(word(y, 0) == 1 && !reasons_say("eager"));
    OK(run(assign, THROUGH_HIPSKIP, stream, on_x, on_y, 2, N));
    OK(run(assign, THROUGH_HIP, stream, on_y, hipskip_buffer_device(late), 3, N));
    EXPECT(word(y, 0) == 1 && word(late, 0) == 9000);
    Handle graph = end_capture(stream);
    for (unsigned round = 0; round < 3; round++) {
        set_word(x, 0, 10 * round);
        OK(hipGraphLaunch(graph, stream));
        EXPECT(word(late, 0) == 10 * round + 5);
    }
    /* A second capture on the stream that the first graph is still running on. */
    set_word(x, 0, 50);
    OK(hipGraphLaunch(graph, stream));
    OK(hipStreamBeginCapture(stream, GLOBAL_CAPTURE));
    EXPECT(word(late, 0) == 55);
    OK(hipGraphExecDestroy(end_capture(stream)));
    OK(hipGraphLaunch(graph, stream));
    OK(hipGraphExecDestroy(graph));
    EXPECT(word(late, 1) == 6);
    hipskip_buffer_destroy(late);
}

static void* runtime_function(const char* name) {
    void* runtime = dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD);
    EXPECT(runtime && dlsym(runtime, name));
    return dlsym(runtime, name);
}

static void launches_past_the_shim_are_not_missed(void) {
    OK(run(assign, THROUGH_HIP, NULL, on_x, on_y, 1, N));
    set_word(x, 0, 70);
    __typeof__(&hipModuleLaunchKernel) direct = runtime_function("hipModuleLaunchKernel");
    for (unsigned add = 2, n = N; add < 5; add++) {
        const void* values[] = {&on_x, &on_y, &add, &n};
        OK(direct(assign.hips, (N + 63) / 64, 1, 1, 64, 1, 1, 0, NULL, values, NULL));
        EXPECT(word(y, 0) == 68 + 2 * add && word(y, 1) == 1 + add);
        set_word(x, 0, 69 + add);
    }
}

static void a_hand_over_readies_the_device_copy(void) {
    OK(hipskip_buffer_hand_over(x, HIPSKIP_READ, 0, 400));
    EXPECT(has_moved(400, 0) && word(x, 0) == 0 && has_moved(400, 0));
    OK(hipskip_buffer_hand_over(x, HIPSKIP_WRITE, 0, 800));
    EXPECT(word(x, 150) == 150 && has_moved(800, 4));
    OK(hipskip_buffer_hand_over(y, HIPSKIP_OVERWRITE, 0, BYTES));
    EXPECT(has_moved(800, 4));
}

static void a_reset_ends_buffers_and_new_ones_work(void) {
    hipskip_guard *guard, *open;
    void* data;
    OK(run(assign, THROUGH_HIP, NULL, on_x, on_y, 1, N));
    open_words(x, HIPSKIP_WRITE, 0, 1, &open);
    OK(hipDeviceReset());
    FAILS(hipskip_buffer_open(y, HIPSKIP_READ, 0, 4, &guard, &data), HIPSKIP_STATUS_DEVICE_LOST, "reset");
    FAILS(run(assign, THROUGH_HIPSKIP, NULL, on_x, on_y, 1, N), HIPSKIP_STATUS_DEVICE_LOST, "reset");
    hipskip_buffer *old_x = x, *old_y = y;
    hipskip_kernel_destroy(assign.own);
    set_up();
    OK(hipskip_guard_close(open));
    hipskip_buffer_destroy(old_x), hipskip_buffer_destroy(old_y);
    OK(run(assign, THROUGH_HIP, NULL, on_x, on_y, 2, N));
    EXPECT(word(y, 3) == 5);
}

static void* work_on_own_buffer(void* number) {
    hipskip_buffer* own = counting_from(0);
    Handle stream = PER_THREAD;
    if ((size_t)number % 2) OK(hipStreamCreateWithFlags(&stream, NON_BLOCKING));
    for (unsigned round = 0; round < 40; round++) {
        OK(run(assign, round % 2, stream, on_x, hipskip_buffer_device(own), round, 100));
        EXPECT(word(own, 7) == 7 + round && word(x, 7) == 7);
    }
    OK(run(assign, THROUGH_HIP, stream, hipskip_buffer_device(own), on_y + 100 * (size_t)number, 0, 100));
    hipskip_buffer_destroy(own);
    return NULL;
}

static void threads_share_buffers(void) {
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++) OK(pthread_create(&threads[i], NULL, work_on_own_buffer, (void*)i));
    for (size_t i = 0; i < 4; i++) OK(pthread_join(threads[i], NULL));
    for (size_t i = 0; i < 4; i++) EXPECT(word(y, 100 * i + 1) == 40);
}

/* The test makes one HIP call fail. The program tries again once, and must get the right values. */
#define TWICE(call) EXPECT((call) == 0 || (failures++, hipGetLastError(), (call) == 0))
static int survive_a_failure(void) {
    unsigned words[N] = {[5] = 5}, failures = 0, *data;
    hipskip_guard* guard;
    Handle module;
    TWICE(hipskip_buffer_create(words, BYTES, &x));
    TWICE(hipskip_buffer_create(NULL, BYTES, &y));
    OK(hipModuleLoad(&module, KERNELS));
    OK(hipModuleGetFunction(&assign.hips, module, "update"));
    for (unsigned round = 0, expected = 0; round < 2; round++) {
        TWICE(run(assign, THROUGH_HIP, NULL, hipskip_buffer_device(x), hipskip_buffer_device(y), 1, N));
        TWICE(hipskip_buffer_open(y, HIPSKIP_WRITE, 0, BYTES, &guard, (void**)&data));
        EXPECT(data[5]++ == 3 * expected + 6);
        expected = data[5];
        OK(hipskip_guard_close(guard));
    }
    printf("%u\n", failures);
    tear_down();
    return 0;
}

/* On a device that is full, digests get no memory. The program hears nothing of that, and keeps the error that it had. */
static int keep_the_last_error(void) {
    enum { SIZE = 1 << 16, INVALID_DEVICE = 101 };
    static char zeros[SIZE];
    hipskip_guard* guard;
    char* data;
    void *target, *filler;
    OK(hipskip_buffer_create(zeros, SIZE, &x));
    OK(hipMalloc(&target, SIZE));
    OK(hipMemcpy(target, hipskip_buffer_device(x), SIZE, DEFAULT_DIRECTION));
    for (size_t size = 1 << 26; size >= 256; size /= 2) {
        while (hipMalloc(&filler, size) == 0) {}
    }
    hipGetLastError();
    for (int round = 0; round < 8; round++) {
        int unread = round % 2 ? hipSetDevice(77) : 0;
        OK(hipskip_buffer_open(x, HIPSKIP_WRITE, 0, SIZE, &guard, (void**)&data));
        data[0]++;
        OK(hipskip_guard_close(guard));
        OK(hipMemcpy(target, hipskip_buffer_device(x), SIZE, DEFAULT_DIRECTION));
        EXPECT(unread == round % 2 * INVALID_DEVICE);
        int last = round % 4 == 3 ? hipMalloc(&filler, SIZE) : unread;
        EXPECT(hipGetLastError() == last && hipGetLastError() == 0);
    }
    return 0;
}

static int try_to_create(void) {
    hipskip_status status = hipskip_buffer_create(NULL, 4, &x);
    printf("%d %s\n", status, hipskip_error_message());
    return x != NULL;
}

#include "arrays.c"

#define CASE(name) {#name, name}
static const struct {
    const char* name;
    void (*run)(void);
} cases[] = {
    CASE(hips_launch_moves_only_what_is_needed),
    CASE(own_launch_moves_only_what_is_needed),
    CASE(discarded_and_zeroed_bytes_do_not_move),
    CASE(work_under_an_open_guard_is_refused),
    CASE(bad_arguments_are_explained),
    CASE(handles_may_go_in_any_order),
    CASE(the_shim_hears_of_own_launches),
    CASE(guards_serve_as_host_memory_for_copies),
    CASE(graphs_are_planned_and_guards_open_during_captures),
    CASE(launches_past_the_shim_are_not_missed),
    CASE(a_hand_over_readies_the_device_copy),
    CASE(a_reset_ends_buffers_and_new_ones_work),
    CASE(threads_share_buffers),
    CASE(a_mirrored_array_stays_in_place_and_ends_up_to_date),
    CASE(a_copy_and_a_resize_move_nothing),
    CASE(a_strided_guard_moves_its_rows_alone),
    CASE(a_disjoint_guard_lets_a_possible_write_run),
    CASE(a_guard_left_open_never_gives_old_values),
    CASE(a_buffer_whose_pointer_was_never_asked_for_is_out_of_reach),
    CASE(write_through_a_closed_guard),
    CASE(move_named_buffers),
};

int main(int argc, char** argv) {
    if (argc > 1 && !strcmp(argv[1], "survive_a_failure")) return survive_a_failure();
    if (argc > 1 && !strcmp(argv[1], "keep_the_last_error")) return keep_the_last_error();
    if (argc > 1 && !strcmp(argv[1], "try_to_create")) return try_to_create();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (argc < 2) {
            puts(cases[i].name);
        } else if (!strcmp(argv[1], cases[i].name)) {
            set_up();
            cases[i].run();
            tear_down();
            return 0;
        }
    }
    return argc > 1;
}
