/* Jobs of a HIP program that has a buffer, on the simulator. The arguments are a job and its size. */
#include <pthread.h>

#include "../../integration/tests/c_api/program.h"

int hipEventCreateWithFlags(Handle* event, unsigned flags);
int hipEventRecord(Handle event, Handle stream);
int hipStreamWaitEvent(Handle stream, Handle event, unsigned flags);

static Kernel assign;
static unsigned *x, *y;

static Handle new_stream(void) {
    Handle stream;
    OK(hipStreamCreateWithFlags(&stream, NON_BLOCKING));
    return stream;
}

static void follow(Handle stream, Handle leader, Handle event) {
    OK(hipEventRecord(event, leader));
    OK(hipStreamWaitEvent(stream, event, 0));
}

static void fork_and_join(int count) {
    Handle root = new_stream();
    Handle* streams = malloc(count * sizeof *streams);
    Handle event;
    OK(hipEventCreateWithFlags(&event, 0));
    for (int i = 0; i < count; i++) streams[i] = new_stream();
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < count; i++) follow(streams[i], root, event);
        for (int i = 0; i < count; i++) OK(run(assign, THROUGH_HIP, streams[i], x, y + i, 1, 1));
        for (int i = 0; i < count; i++) follow(root, streams[i], event);
    }
}

static void brief_streams(int count) {
    for (int i = 0; i < count; i++) {
        Handle stream = new_stream();
        OK(run(assign, THROUGH_HIP, stream, x, y + i, 1, 1));
        OK(hipStreamDestroy(stream));
    }
}

static void through_table(int count) {
    Kernel assign_through = load("assign_through");
    unsigned* pointers[] = {x, y};
    void* table;
    OK(hipMalloc(&table, sizeof pointers));
    OK(hipMemcpy(table, pointers, sizeof pointers, DEFAULT_DIRECTION));
    int n = 1;
    for (int i = 0; i < count; i++) OK(launch(assign_through, THROUGH_HIP, NULL, n, (const void*[]){&table, &i, &n}, NULL, 3));
}

static void* launch_once(void* to) {
    OK(run(assign, THROUGH_HIP, PER_THREAD, x, to, 1, 1));
    return NULL;
}

static void brief_threads(int count) {
    for (int i = 0; i < count; i++) {
        pthread_t thread;
        OK(pthread_create(&thread, NULL, launch_once, y + i));
        OK(pthread_join(thread, NULL));
    }
}

int main(int argc, char** argv) {
    EXPECT(argc == 3);
    int count = atoi(argv[2]);
    hipskip_buffer *input, *output;
    OK(hipskip_buffer_create(NULL, sizeof *x, &input));
    OK(hipskip_buffer_create(NULL, count * sizeof *y, &output));
    x = hipskip_buffer_device(input);
    y = hipskip_buffer_device(output);
    assign = load("assign");
    if (!strcmp(argv[1], "fork_and_join")) fork_and_join(count);
    if (!strcmp(argv[1], "brief_streams")) brief_streams(count);
    if (!strcmp(argv[1], "through_table")) through_table(count);
    if (!strcmp(argv[1], "brief_threads")) brief_threads(count);
    hipskip_guard* guard;
    EXPECT(open_words(output, HIPSKIP_READ, 0, count, &guard)[0] != 0);
    OK(hipskip_guard_close(guard));
    return 0;
}
