/* random SEED STEPS: does random things to mirrored buffers and plain memory, by every route and on every kind of
 * stream, and compares each byte that it reads with a model on the host. Buffers are spread over all devices. */
#include "program.h"

enum { WORDS = 200, MIRRORED = 4, PLAIN = MIRRORED, ARRAYS, STREAMS = 5, CAPTURED_STREAM = 4 };
enum { ASSIGN, UPDATE, ASSIGN_ODD, ASSIGN_PAIR, ASSIGN_THROUGH, KINDS };

static hipskip_buffer* buffers[MIRRORED];
static unsigned *device[ARRAYS], model[ARRAYS][WORDS], **table, seed;
static Handle streams[STREAMS] = {NULL, PER_THREAD};
static Kernel kernels[KINDS];
static int devices, step;

static int below(int limit) { return ((seed = seed * 1664525u + 1013904223u) >> 8) % limit; }

/* Work from `n` words of one array to as many of another. */
typedef struct {
    int kind, from, to, from_first, to_first, n;
    unsigned add;
} Work;

/* A few sizes and places recur, so that launches repeat and ranges meet exactly. */
static Work any_work(int arrays) {
    Work work = {.kind = below(KINDS), .from = below(arrays), .add = below(2)};
    int coarse = below(3);
    work.to = (work.from + 1 + below(arrays - 1)) % arrays;
    work.n = coarse ? WORDS / (1 + below(2)) : 1 + below(WORDS);
    work.from_first = coarse ? below(2) * (WORDS - work.n) : below(WORDS - work.n + 1);
    work.to_first = coarse ? below(2) * (WORDS - work.n) : below(WORDS - work.n + 1);
    return work;
}

/* Ordering the work on plain memory is the program's job, so all of it uses the null stream. */
static Handle stream_for(Work work) {
    return work.from == PLAIN || work.to == PLAIN || work.kind == ASSIGN_THROUGH ? NULL : streams[below(STREAMS)];
}

static void apply(Work work) {
    const unsigned* x = model[work.from] + work.from_first;
    unsigned* y = model[work.to] + work.to_first;
    for (int i = 0; i < work.n; i++)
        if (work.kind != ASSIGN_ODD || x[i] & 1) y[i] = (work.kind == UPDATE ? 3 * y[i] : 0) + x[i] + work.add;
}

static void queue(Work work, Handle stream) {
    unsigned* pointers[] = {device[work.from] + work.from_first, device[work.to] + work.to_first};
    Kernel kernel = kernels[work.kind];
    Route route = below(2);
    if (work.kind == ASSIGN_PAIR) {
        struct { unsigned* x; unsigned add; int n; unsigned* y; } pair = {pointers[0], work.add, work.n, pointers[1]};
        OK(launch(kernel, route, stream, work.n, (const void*[]){&pair}, (size_t[]){sizeof pair}, 1));
    } else if (work.kind == ASSIGN_THROUGH) {
        OK(hipMemcpy(table, pointers, sizeof pointers, DEFAULT_DIRECTION));
        const void* values[] = {&table, &work.add, &work.n};
        OK(launch(kernel, route, stream, work.n, values, (size_t[]){HIPSKIP_POINTER, 4, 4}, 3));
    } else {
        OK(run(kernel, route, stream, pointers[0], pointers[1], work.add, work.n));
    }
}

static void compare(const unsigned* seen, int array, int first, int n) {
    for (int i = 0; i < n; i++) {
        if (seen[i] == model[array][first + i]) continue;
        printf("step %d: word %d of array %d is %u, not %u\n", step, first + i, array, seen[i], model[array][first + i]);
        exit(1);
    }
}

static void use_on_host(hipskip_access access, int array, int first, int n) {
    hipskip_guard* guard;
    unsigned* words = open_words(buffers[array], access, first, n, &guard);
    if (access != HIPSKIP_OVERWRITE) compare(words, array, first, n);
    for (int i = 0; access != HIPSKIP_READ && i < n; i += access == HIPSKIP_WRITE ? 1 + below(9) : 1)
        words[i] = model[array][first + i] = below(1000);
    OK(hipskip_guard_close(guard));
}

static void use_any_on_host(void) {
    Work work = any_work(MIRRORED);
    use_on_host((hipskip_access[]){HIPSKIP_READ, HIPSKIP_READ, HIPSKIP_WRITE, HIPSKIP_OVERWRITE}[below(4)], work.to,
                work.to_first, work.n);
}

static void copy(void) {
    Work work = any_work(ARRAYS);
    unsigned *from = device[work.from] + work.from_first, *to = device[work.to] + work.to_first, staged[WORDS];
    unsigned *from_model = model[work.from] + work.from_first, *to_model = model[work.to] + work.to_first;
    size_t size = 4 * work.n;
    switch (below(5)) {
    case 0:
        OK(hipMemcpy(staged, from, size, DEFAULT_DIRECTION));
        compare(staged, work.from, work.from_first, work.n);
        return;
    case 1:
        OK(hipMemcpy(to, memmove(to_model, from_model, size), size, DEFAULT_DIRECTION));
        return;
    case 2:
        OK(hipMemcpyAsync(to, from, size, DEFAULT_DIRECTION, stream_for(work)));
        memcpy(to_model, from_model, size);
        return;
    case 3:
        if (work.n < 5) return;
        OK(hipMemcpy2DAsync(to, 20, from, 12, 8, work.n / 5, DEFAULT_DIRECTION, stream_for(work)));
        for (int row = 0; row < work.n / 5; row++) memcpy(to_model + 5 * row, from_model + 3 * row, 8);
        return;
    default:
        OK(hipMemsetAsync(to, step, size, stream_for(work)));
        memset(to_model, step, size);
    }
}

/* A graph is there about half of the time. */
static void use_graph(void) {
    static Handle graph;
    static Work recorded;
    if (!graph && below(6) == 0) {
        recorded = any_work(MIRRORED);
        recorded.kind %= ASSIGN_THROUGH;
        OK(hipStreamBeginCapture(streams[CAPTURED_STREAM], GLOBAL_CAPTURE));
        use_any_on_host();
        queue(recorded, streams[CAPTURED_STREAM]);
        use_any_on_host();
        graph = end_capture(streams[CAPTURED_STREAM]);
    } else if (graph && below(4) == 0) {
        OK(hipGraphExecDestroy(graph));
        graph = NULL;
    } else if (graph) {
        OK(hipGraphLaunch(graph, streams[below(STREAMS)]));
        apply(recorded);
    }
}

static void make_stream(int index) { OK(hipStreamCreateWithFlags(&streams[index], index == 2 ? 0 : NON_BLOCKING)); }

static void change_something(void) {
    Work work = any_work(MIRRORED);
    int index = 2 + below(STREAMS - 2);
    switch (below(4)) {
    case 0:
        OK(hipskip_buffer_zero(buffers[work.to], 4 * work.to_first, 4 * work.n));
        memset(model[work.to] + work.to_first, 0, 4 * work.n);
        return;
    case 1:
        OK(hipskip_buffer_discard(buffers[work.to], 4 * work.to_first, 4 * work.n));
        work.kind = ASSIGN;
        queue(work, stream_for(work));
        apply(work);
        return;
    case 2:
        OK(hipStreamDestroy(streams[index]));
        make_stream(index);
        return;
    default:
        OK(hipStreamSynchronize(streams[index]));
    }
}

int main(int argc, char** argv) {
    const char* names[] = {"assign", "update", "assign_odd", "assign_pair", "assign_through"};
    EXPECT(argc == 3);
    seed = atoi(argv[1]);
    OK(hipGetDeviceCount(&devices));
    for (int array = 0; array < MIRRORED; array++) {
        for (int i = 0; array > 0 && i < WORDS; i++) model[array][i] = below(1000);
        OK(hipSetDevice(array % devices));
        OK(hipskip_buffer_create(array > 0 ? model[array] : NULL, sizeof model[array], &buffers[array]));
        device[array] = hipskip_buffer_device(buffers[array]);
    }
    OK(hipSetDevice(0));
    for (int peer = 1; peer < devices; peer++) OK(hipDeviceEnablePeerAccess(peer, 0));
    OK(hipMalloc(&device[PLAIN], sizeof model[PLAIN]));
    OK(hipMemcpy(device[PLAIN], model[PLAIN], sizeof model[PLAIN], DEFAULT_DIRECTION));
    OK(hipMalloc(&table, 2 * sizeof *table));
    for (int index = 2; index < STREAMS; index++) make_stream(index);
    for (int kind = 0; kind < KINDS; kind++) kernels[kind] = load(names[kind]);

    for (step = 0; step < atoi(argv[2]); step++) {
        int choice = below(12);
        if (choice < 5) {
            Work work = any_work(ARRAYS);
            Handle stream = stream_for(work);
            for (int repeats = 1 + below(3); repeats > 0; repeats--) queue(work, stream), apply(work);
        } else {
            (choice < 8 ? use_any_on_host : choice < 10 ? copy : choice < 11 ? use_graph : change_something)();
        }
    }
    for (int array = 0; array < MIRRORED; array++) {
        use_on_host(HIPSKIP_READ, array, 0, WORDS);
        hipskip_buffer_destroy(buffers[array]);
    }
    for (int kind = 0; kind < KINDS; kind++) hipskip_kernel_destroy(kernels[kind].own);
    return 0;
}
