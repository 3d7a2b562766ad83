// Threads make random host accesses, system calls, copies and launches on managed memory, and print a hash of all that
// they read. Each has its own part of every array, and the parts meet in the middle of pages. Arguments: a seed.
#include "hip.h"

#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

enum { THREADS = 3, ARRAYS = 4, STEPS = 300, LONGEST = 20000 };
static const int SHARES[ARRAYS] = {50, 3001, 70001, 200003};
static int* arrays[ARRAYS];

typedef struct {
  int number, file;
  unsigned seed;
  uint64_t hash;
  Stream stream;
  int busy;  // its stream may have unfinished work
  int *staging, *plain;
} Worker;

static int below(Worker* worker, int limit) { return ((worker->seed = worker->seed * 1664525u + 1013904223u) >> 8) % limit; }

static void note(Worker* worker, int value) { worker->hash = (worker->hash ^ (unsigned)value) * 0x100000001b3; }

static int* somewhere(Worker* worker, int array, int count) {
  return arrays[array] + worker->number * SHARES[array] + below(worker, SHARES[array] - count + 1);
}

static void finish(Worker* worker) {
  if (worker->busy) HIP(hipStreamSynchronize(worker->stream));
  worker->busy = 0;
}

static void queue_work(Worker* worker, int* to, int* from, int count) {
  Stream stream = worker->stream;
  int value = below(worker, 1000);
  size_t size = count * sizeof(int);
  worker->busy = 1;
  switch (below(worker, 7)) {
    case 0: HIP(LAUNCH(fill, count, stream, &to, &count, &value)); break;
    case 1: HIP(LAUNCH(blend, count, stream, &from, &from, &to, &count)); break;
    case 2: HIP(hipMemsetAsync(to, value, size, stream)); break;
    case 3: HIP(hipMemcpyAsync(to, from, size, ANY_KIND, stream)); break;
    case 4:
      HIP(hipMemcpyAsync(worker->plain, from, size, UP, stream));
      HIP(hipMemcpyAsync(to, worker->plain, size, DOWN, stream));
      break;
    case 5:
      // Nothing bounds this write, so it reaches the other threads' memory.
      HIP(LAUNCH(fill, 1, stream, &from, INT(1), INT(value % count)));
      HIP(LAUNCH(scatter, 1, stream, &to, &from, &value));
      break;
    default: HIP(LAUNCH(add, count, stream, &to, &count, &value));
  }
}

static void use_on_host(Worker* worker, int* to, int* from, int count) {
  ssize_t size = count * sizeof(int);
  finish(worker);
  switch (below(worker, 8)) {
    case 0: for (int i = 0; i < count; i++) note(worker, from[i]); break;
    case 1: for (int i = count; i-- > 0;) to[i] += from[i]; break;
    case 2: noise(to, count, worker->seed); break;
    case 3: *to = below(worker, 1000); break;
    case 4:
      EXPECT(pwrite(worker->file, from, size, 0) == size);
      EXPECT(preadv(worker->file, &(struct iovec){to, size}, 1, 0) == size);
      break;
    case 5:
      HIP(hipMemcpyWithStream(worker->staging, from, size, DOWN, worker->stream));
      for (int i = 0; i < count; i++) note(worker, worker->staging[i]++);
      HIP(hipMemcpyWithStream(to, worker->staging, size, UP, worker->stream));
      break;
    default: note(worker, *from);
  }
}

static void* work(void* argument) {
  Worker* worker = argument;
  for (int step = 0; step < STEPS; step++) {
    int target = below(worker, ARRAYS), source = (target + 1 + below(worker, ARRAYS - 1)) % ARRAYS;
    int room = SHARES[target < source ? target : source];
    int count = 1 + below(worker, room < LONGEST ? room : LONGEST);
    int* to = somewhere(worker, target, count);
    int* from = somewhere(worker, source, count);
    (below(worker, 2) ? queue_work : use_on_host)(worker, to, from, count);
    // Late in the run, an array goes back to the host under the other threads.
    if (step == STEPS * 3 / 4 && worker->number == 0) {
      finish(worker);
      EXPECT(pipe(to = somewhere(worker, target, 2)) == 0);
      to[0] = to[1] = 0;
    }
  }
  finish(worker);
  return NULL;
}

int main(int argc, char** argv) {
  alarm(200);
  register_kernels();
  for (int i = 0; i < ARRAYS; i++) HIP(hipMallocManaged(&arrays[i], THREADS * SHARES[i] * sizeof(int), 1));
  for (int i = 0; i < ARRAYS; i++) HIP(hipMemset(arrays[i], i, THREADS * SHARES[i] * sizeof(int)));
  Worker workers[THREADS];
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) {
    workers[i] = (Worker){.number = i, .file = fileno(tmpfile()), .seed = atoi(argv[1]) * 7919 + i * 104729};
    workers[i].stream = new_stream(i % 2);
    workers[i].staging = host_array(LONGEST, i % 2);
    workers[i].plain = device_array(LONGEST);
  }
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, &workers[i]);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int array = 0; array < ARRAYS; array++)
    for (int i = 0; i < THREADS * SHARES[array]; i++) note(&workers[0], arrays[array][i]);
  for (int i = 0; i < THREADS; i++) printf("%016lx\n", workers[i].hash);
}
