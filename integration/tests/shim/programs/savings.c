// Programs that copy more than they need to. Each checks its results and prints how many bytes can be skipped.
#include "hip.h"

#include <pthread.h>

enum { N = 1 << 14, SIZE = N * sizeof(int), STEPS = 60 };

static _Atomic size_t redundant;

typedef int (*Copy)(void*, const void*, size_t, int, Stream);
static int blocking(void* to, const void* from, size_t size, int kind, Stream stream) { return hipMemcpy(to, from, size, kind); }
static int any_kind(void* to, const void* from, size_t size, int kind, Stream stream) { return hipMemcpy(to, from, size, ANY_KIND); }
static int per_thread(void* to, const void* from, size_t size, int kind, Stream stream) { return hipMemcpy_spt(to, from, size, kind); }
static int driver(void* to, const void* from, size_t size, int kind, Stream stream) {
  return kind == UP ? hipMemcpyHtoD(to, from, size) : hipMemcpyDtoH(to, from, size);
}
static int queued_on_idle_stream(void* to, const void* from, size_t size, int kind, Stream stream) {
  return hipStreamSynchronize(stream) || hipMemcpyAsync(to, from, size, kind, stream);
}
static int as_2d(void* to, const void* from, size_t size, int kind, Stream stream) { return hipMemcpy2D(to, 256, from, 256, 256, size / 256, kind); }
static int by_rows(void* to, const void* from, size_t size, int kind, Stream stream) {
  for (size_t at = 0; at < size; at += 1000) HIP(hipMemcpy((char*)to + at, (char*)from + at, size - at < 1000 ? size - at : 1000, kind));
  return 0;
}

// Three arrays on each side, all of which go in and out around every launch, as a generated wrapper has it.
typedef struct { int *host[3], *device[3], n; unsigned seed; } Job;

static Job new_job(int n, int pinned, unsigned seed) {
  Job job = {.n = n, .seed = seed};
  for (int i = 0; i < 3; i++) job.host[i] = host_array(n, pinned);
  noise(job.host[0], n, seed);
  redundant += (4 * STEPS - 2) * n * sizeof(int);
  return job;
}
static void allocate(Job* job) { for (int i = 0; i < 3; i++) job->device[i] = device_array(job->n); }
static void release(Job* job) { for (int i = 0; i < 3; i++) HIP(hipFree(job->device[i])); }
static void upload(Job* job, Copy copy, Stream stream) {
  noise(job->host[1], job->n, ++job->seed);
  for (int i = 0; i < 3; i++) HIP(copy(job->device[i], job->host[i], job->n * sizeof(int), UP, stream));
}
static void launch(Job* job, Stream stream) { HIP(LAUNCH(blend, job->n, stream, &job->device[0], &job->device[1], &job->device[2], &job->n)); }
static void download(Job* job, Copy copy, Stream stream) {
  for (int i = 0; i < 3; i++) HIP(copy(job->host[i], job->device[i], job->n * sizeof(int), DOWN, stream));
}
static void check(Job* job) { for (int i = 0; i < job->n; i++) EXPECT(job->host[2][i] == job->host[0][i] * job->host[1][i] + 1); }
static void step(Job* job, Copy copy, Stream stream) {
  upload(job, copy, stream), launch(job, stream), download(job, copy, stream);
  HIP(hipStreamSynchronize(stream));
  check(job);
}
static void steps(int n, Copy copy, int pinned, Stream stream) {
  Job job = new_job(n, pinned, 1);
  allocate(&job);
  for (int i = 0; i < STEPS; i++) step(&job, copy, stream);
  release(&job);
}

// Copies that are too short, have gaps or must not wait are forwarded. Only their results are checked.
#define FORWARDED(name, ...) static void name(void) { __VA_ARGS__; redundant = 0; }

static void pageable(void) { steps(N, blocking, 0, 0); }
static void pinned(void) { steps(N, blocking, 1, 0); }
FORWARDED(tiny, steps(3, blocking, 0, 0))
static void default_kind(void) { steps(N, any_kind, 0, 0); }
static void driver_calls(void) { steps(N, driver, 0, 0); }
static void contiguous_2d(void) { steps(N, as_2d, 0, 0); }
FORWARDED(rows, steps(N, by_rows, 0, 0))
static void with_stream(void) { steps(N, hipMemcpyWithStream, 0, new_stream(0)); }
static void per_thread_blocking(void) { steps(N, per_thread, 0, PER_THREAD); }
FORWARDED(per_thread_queued, steps(N, hipMemcpyAsync_spt, 1, PER_THREAD))
static void queued_pageable(void) { steps(N, queued_on_idle_stream, 0, new_stream(1)); }
FORWARDED(queued_pinned, steps(N, hipMemcpyAsync, 1, new_stream(0)))
FORWARDED(queued_on_null_stream, steps(N, hipMemcpyAsync, 1, 0))
static void second_device(void) { HIP(hipSetDevice(1)); pinned(); }

static void* thread_steps(void* odd) { return steps(N, hipMemcpyWithStream, !!odd, new_stream(1)), NULL; }
static void threads(void) {
  pthread_t threads[4];
  for (size_t i = 0; i < COUNT(threads); i++) pthread_create(&threads[i], 0, thread_steps, (void*)(i & 1));
  for (size_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], 0);
}

static void copy_and_compute_streams(void) {
  Stream copies = new_stream(1), kernels = new_stream(1);
  Event event;
  HIP(hipEventCreate(&event));
  Job job = new_job(N, 1, 1);
  allocate(&job);
  for (int i = 0; i < STEPS; i++) {
    upload(&job, hipMemcpyWithStream, copies);
    HIP(hipEventRecord(event, copies) || hipStreamWaitEvent(kernels, event, 0));
    launch(&job, kernels);
    HIP(hipEventRecord(event, kernels) || hipStreamWaitEvent(copies, event, 0));
    download(&job, hipMemcpyWithStream, copies);
    HIP(hipEventRecord(event, copies) || hipEventSynchronize(event));
    check(&job);
  }
}

static void two_streams_in_flight(void) {
  Stream streams[2] = {new_stream(0), new_stream(0)};
  Job jobs[2] = {new_job(N, 1, 1), new_job(N, 1, 1000)};
  allocate(&jobs[0]), allocate(&jobs[1]);
  for (int i = 0; i < STEPS; i++) {
    for (int j = 0; j < 2; j++) upload(&jobs[j], hipMemcpyAsync, streams[j]), launch(&jobs[j], streams[j]), download(&jobs[j], hipMemcpyAsync, streams[j]);
    HIP(hipDeviceSynchronize());
    check(&jobs[0]), check(&jobs[1]);
  }
  redundant = 0;
}

// The weights go up again behind kernels that are still queued.
static void weights_with_every_batch(void) {
  Stream stream = new_stream(0);
  Job job = new_job(N, 1, 1);
  allocate(&job);
  for (int i = 0; i < STEPS; i++) {
    noise(job.host[1], N, i + 2);
    HIP(hipMemcpyAsync(job.device[1], job.host[1], SIZE, UP, stream) || LAUNCH(fill, N, stream, &job.device[2], INT(N), &i));
    for (int j = 0; j < 3; j++) {
      HIP(hipMemcpyWithStream(job.device[0], job.host[0], SIZE, UP, stream));
      launch(&job, stream);
    }
    HIP(hipMemcpy(job.host[2], job.device[2], SIZE, DOWN));
    check(&job);
  }
  redundant = (3 * STEPS - 1) * SIZE;
}

// Another stream is never waited for, but works on other memory.
static void busy_background(void) {
  Stream background = new_stream(1);
  int* elsewhere = device_array(N);
  Job job = new_job(N, 0, 1);
  allocate(&job);
  for (int i = 0; i < STEPS; i++) {
    HIP(LAUNCH(fill, N, background, &elsewhere, INT(N), &i));
    step(&job, blocking, 0);
  }
}

static __attribute__((noinline)) void wrapped(Job* job) { allocate(job), step(job, blocking, 0), release(job); }
static void wrapper(void) {
  Job job = new_job(N, 0, 1);
  for (int i = 0; i < STEPS; i++) wrapped(&job);
}
static void wrapper_that_asks_for_room(void) {
  Job job = new_job(N - 1, 0, 1);
  size_t before, now, total;
  HIP(hipMemGetInfo(&before, &total));
  for (int i = 0; i < STEPS; i++) {
    wrapped(&job);
    HIP(hipMemGetInfo(&now, &total));
    EXPECT(now == before);
  }
}
static void wrapper_of_two_layers(void) {
  Job jobs[2] = {new_job(N, 0, 1), new_job(N, 0, 1000)};
  for (int i = 0; i < 2 * STEPS; i++) wrapped(&jobs[i % 2]);
}

// Two threads are inside the wrapper at once, and which came first follows no pattern.
static pthread_barrier_t both;
static void* wrap_in_step(void* second) {
  Job job = new_job(N, 0, second ? 1000 : 1);
  int first[STEPS];
  noise(first, STEPS, 5);
  for (int i = 0; i < STEPS; i++) {
    for (int turn = 0; turn < 2; turn++) {
      if ((first[i] + turn) % 2 == !!second) allocate(&job);
      pthread_barrier_wait(&both);
    }
    step(&job, blocking, 0), release(&job);
    pthread_barrier_wait(&both);
  }
  return NULL;
}
static void wrapper_on_two_threads(void) {
  pthread_t other;
  pthread_barrier_init(&both, 0, 2), pthread_create(&other, 0, wrap_in_step, &both);
  wrap_in_step(0), pthread_join(other, 0);
}

// The host's arrays lie wherever the allocator has room, in no order.
static void wrapper_with_new_host_arrays(void) {
  Job job = new_job(N, 0, 1);
  int *places[7], choices[STEPS];
  for (size_t i = 0; i < COUNT(places); i++) places[i] = memcpy(host_array(N, 0), job.host[0], SIZE);
  noise(choices, STEPS, 5);
  for (int i = 0; i < STEPS; i++) job.host[0] = places[choices[i] % COUNT(places)], wrapped(&job);
}

// Rows with padding on both sides of the link, which is neither read nor written.
enum { WIDTH = 100, HEIGHT = 40, HOST_WIDTH = 103 };
static void images(int pinned, Stream stream, int allocate_each_step) {
  int *host[3], *device[3];
  size_t pitch;
  for (int i = 0; i < 3; i++) host[i] = noise(host_array(HOST_WIDTH * HEIGHT, pinned), HOST_WIDTH * HEIGHT, i);
  for (int step = 0; step < STEPS; step++) {
    for (int i = 0; i < 3 && (step == 0 || allocate_each_step); i++) HIP(hipMallocPitch(&device[i], &pitch, WIDTH * sizeof(int), HEIGHT));
    noise(host[1], HOST_WIDTH * HEIGHT, step + 3);
    for (int row = 0; row < HEIGHT; row++) host[0][row * HOST_WIDTH + WIDTH] = host[2][row * HOST_WIDTH + WIDTH] = -step;
    for (int i = 0; i < 3; i++) HIP(hipMemcpy2DAsync(device[i], pitch, host[i], HOST_WIDTH * sizeof(int), WIDTH * sizeof(int), HEIGHT, UP, stream));
    int n = pitch / sizeof(int) * HEIGHT;
    HIP(LAUNCH(blend, n, stream, &device[0], &device[1], &device[2], &n));
    for (int i = 0; i < 3; i++) HIP(hipMemcpy2DAsync(host[i], HOST_WIDTH * sizeof(int), device[i], pitch, WIDTH * sizeof(int), HEIGHT, DOWN, stream));
    HIP(hipStreamSynchronize(stream));
    for (int at = 0; at < HOST_WIDTH * HEIGHT; at++) {
      if (at % HOST_WIDTH < WIDTH) EXPECT(host[2][at] == host[0][at] * host[1][at] + 1);
      if (at % HOST_WIDTH == WIDTH) EXPECT(host[0][at] == -step && host[2][at] == -step);
    }
    for (int i = 0; i < 3 && allocate_each_step; i++) HIP(hipFree(device[i]));
  }
}
FORWARDED(pitched, images(0, 0, 0))
FORWARDED(pitched_queued, images(1, new_stream(1), 0))
FORWARDED(pitched_wrapper, images(0, 0, 1))

static void few_elements_change(void) {
  enum { LARGE = 1 << 20 };
  int *table = noise(host_array(LARGE, 0), LARGE, 1), *device = device_array(LARGE), seen;
  for (int i = 0; i < STEPS; i++) {
    for (int j = 0; j < 5; j++) table[(i * 7919 + j * 200003) % LARGE] = -i;
    HIP(hipMemcpy(device, table, LARGE * sizeof(int), UP) || hipMemcpy(&seen, device + i * 7919, sizeof seen, DOWN));
    EXPECT(seen == -i);
  }
  redundant = (STEPS - 1) * (LARGE - 5) * sizeof(int);
}

static void reupload(int row, int changing) {
  int *table = noise(host_array(16 * N, 0), 16 * N, 1), *device = device_array(16 * N), seen;
  for (int i = 0; i < STEPS; i++) {
    for (int at = 0; at < 16 * N; at += row) noise(table + at, changing, i + 2);
    HIP(hipMemcpy(device, table, 16 * SIZE, UP) || hipMemcpy(&seen, device + row % (16 * N), sizeof seen, DOWN));
    EXPECT(seen == table[0]);
  }
  redundant = (STEPS - 1) * 16 * SIZE / row * (row - changing);
}
static void first_column_changes(void) { reupload(2 * N, 1); }
static void half_of_it_changes(void) { reupload(16 * N, 8 * N); }

// The program uses the target for other things between two downloads, so all of it has to move.
static void download_into_scratch(void) {
  int *host = noise(host_array(N, 0), N, 1), *scratch = host_array(N, 1), *device = device_array(N);
  HIP(hipMemcpy(device, host, SIZE, UP));
  for (int i = 0; i < STEPS; i++) {
    HIP(hipMemcpy(noise(scratch, N, i + 2), device, SIZE, DOWN));
    EXPECT(memcmp(scratch, host, SIZE) == 0);
  }
}

static void kernel_writes_one_slice(void) {
  int *host = host_array(16 * N, 0), *device = device_array(16 * N);
  HIP(hipMemcpy(device, noise(host, 16 * N, 1), 16 * SIZE, UP));
  for (int i = 0; i < STEPS; i++) {
    HIP(LAUNCH(fill, N, 0, POINTER(device + i % 16 * N), INT(N), &i) || hipMemcpy(host, device, 16 * SIZE, DOWN));
    EXPECT(host[i % 16 * N] == i && host[i % 16 * N + N - 1] == i);
  }
  redundant = STEPS * 15 * SIZE;
}

static void arrays_written_in_turn(void) {
  int *host[2] = {host_array(N, 0), host_array(N, 0)}, *device[2] = {device_array(N), device_array(N)};
  for (int i = 0; i < 2 * STEPS; i++) {
    HIP(LAUNCH(fill, N, 0, &device[i % 2], INT(N), &i));
    for (int j = 0; j < 2; j++) HIP(hipMemcpy(host[j], device[j], SIZE, DOWN));
    EXPECT(host[i % 2][N - 1] == i && (i == 0 || host[1 - i % 2][0] == i - 1));
  }
  redundant = (2 * STEPS - 1) * SIZE;
}

static void constants(void) {
  int *out = device_array(1024), values[COEFFICIENTS], seen;
  noise(values, COEFFICIENTS, 1);
  for (int i = 0; i < STEPS; i++) {
    HIP(hipMemcpyToSymbol(coefficients, values, sizeof values, 0, UP) || LAUNCH(scale, 1024, 0, &out, INT(1024)));
    HIP(hipMemcpy(&seen, out + i, sizeof seen, DOWN));
    EXPECT(seen == 2 * values[i]);
  }
  redundant = (STEPS - 1) * sizeof values;
}

static void pointer_table(void) {
  int *host = noise(host_array(N, 0), N, 1), *kept = device_array(N), *table = device_array(N), *out = device_array(N), seen;
  HIP(hipMemcpy(table, (int*[]){kept, out}, 2 * sizeof out, UP));
  for (int i = 0; i < STEPS; i++) {
    HIP(hipMemcpy(kept, host, SIZE, UP) || LAUNCH(fill_through_table, N, 0, &table, INT(N), &i));
    HIP(hipMemcpy(&seen, out + i, sizeof seen, DOWN));
    EXPECT(seen == i);
  }
  redundant = (STEPS - 1) * SIZE;
}

// Nothing bounds the store, and the array that repeats was allocated just before its target.
static void unbounded_store(void) {
  int *host = noise(host_array(N, 0), N, 1), *kept = device_array(N), *out = device_array(N), seen;
  for (int i = 0; i < STEPS; i++) {
    HIP(hipMemcpy(kept, host, SIZE, UP) || LAUNCH(scatter, 1, 0, &out, &kept, &i));
    HIP(hipMemcpy(&seen, out + host[0], sizeof seen, DOWN));
    EXPECT(seen == i);
  }
  redundant = (STEPS - 1) * SIZE;
}

static void fill_3d_between(void) {
  int *host = noise(host_array(N, 0), N, 1), *kept = device_array(N), *volume = device_array(N);
  for (int i = 0; i < STEPS; i++) {
    HIP(hipMemcpy(kept, host, SIZE, UP) || hipMemset3D((Pitched){volume, 256, 200, 8}, i, (Extent){200, 8, 8}));
  }
  redundant = (STEPS - 1) * SIZE;
}

static void many_launches_between(void) {
  int *host = noise(host_array(N, 0), N, 1), *kept = device_array(N), *counter = device_array(N);
  for (int i = 0; i < STEPS; i++) {
    HIP(hipMemcpy(kept, host, SIZE, UP));
    for (int j = 0; j < (i == 30 ? 2000 : 3); j++) HIP(LAUNCH(add, 1, 0, &counter, INT(1), &j));
  }
  redundant = (STEPS - 1) * SIZE;
}

static void module_launches(void) {
  void *module, *function;
  HIP(hipModuleLoad(&module, getenv("KERNELS")) || hipModuleGetFunction(&function, module, blend));
  Job job = new_job(N, 0, 1);
  allocate(&job);
  for (int i = 0; i < STEPS; i++) {
    struct { int *weights, *in, *out, n; } packed = {job.device[0], job.device[1], job.device[2], N};
    void *extra[] = {(void*)1, &packed, (void*)2, &(size_t){sizeof packed}, (void*)3}, *each[] = {&packed.weights, &packed.in, &packed.out, &packed.n};
    upload(&job, blocking, 0);
    HIP(i % 2 ? hipModuleLaunchKernel(function, N / 256, 1, 1, 256, 1, 1, 0, 0, 0, extra)
              : hipExtModuleLaunchKernel(function, N, 1, 1, 256, 1, 1, 0, 0, each, 0, 0, 0, 0));
    download(&job, blocking, 0), check(&job);
  }
  HIP(hipModuleUnload(module));
}

// Two launches take turns with one variable that holds their pointers.
static void shared_table(void) {
  int *host = noise(host_array(N, 0), N, 1), *kept = device_array(N), *outs[2] = {device_array(N), device_array(N)}, *table, seen;
  HIP(hipGetSymbolAddress(&table, coefficients));
  for (int i = 0; i < STEPS; i++) {
    HIP(hipMemcpy(kept, host, SIZE, UP) || hipMemcpyToSymbol(coefficients, (int*[]){kept, outs[i % 2]}, 2 * sizeof kept, 0, UP));
    HIP(LAUNCH(fill_through_table, N, 0, &table, INT(N), &i) || hipMemcpy(&seen, outs[i % 2] + i, sizeof seen, DOWN));
    EXPECT(seen == i);
  }
  redundant = (STEPS - 1) * SIZE;
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {
      SCENARIO(pageable), SCENARIO(pinned), SCENARIO(tiny), SCENARIO(default_kind), SCENARIO(driver_calls),
      SCENARIO(contiguous_2d), SCENARIO(rows), SCENARIO(with_stream), SCENARIO(per_thread_blocking),
      SCENARIO(per_thread_queued), SCENARIO(queued_pageable), SCENARIO(queued_pinned),
      SCENARIO(queued_on_null_stream), SCENARIO(second_device), SCENARIO(threads), SCENARIO(copy_and_compute_streams),
      SCENARIO(two_streams_in_flight), SCENARIO(busy_background), SCENARIO(wrapper), SCENARIO(wrapper_of_two_layers),
      SCENARIO(few_elements_change), SCENARIO(kernel_writes_one_slice), SCENARIO(constants), SCENARIO(pointer_table),
      SCENARIO(first_column_changes), SCENARIO(half_of_it_changes), SCENARIO(download_into_scratch),
      SCENARIO(wrapper_that_asks_for_room), SCENARIO(wrapper_with_new_host_arrays),
      SCENARIO(weights_with_every_batch), SCENARIO(wrapper_on_two_threads), SCENARIO(fill_3d_between),
      SCENARIO(pitched), SCENARIO(pitched_queued), SCENARIO(pitched_wrapper),
      SCENARIO(unbounded_store), SCENARIO(many_launches_between), SCENARIO(module_launches),
      SCENARIO(shared_table), SCENARIO(arrays_written_in_turn),
  };
  int failed = run_scenario(scenarios, COUNT(scenarios), argc, argv);
  if (argc >= 2) printf("%zu\n", redundant);
  return failed;
}
