// Times calls through the shim beside the bare ones. Each figure is the best of several rounds.
#include "../../integration/tests/shim/programs/hip.h"

#include <pthread.h>
#include <sys/resource.h>
#include <time.h>

extern uint64_t bytes_moved;
int __hipPushCallConfiguration(dim3, dim3, size_t, Stream), __hipPopCallConfiguration(dim3*, dim3*, size_t*, Stream*);
__typeof__(hipMemcpy) bare_hipMemcpy;
__typeof__(hipLaunchKernel) bare_hipLaunchKernel;

enum { KIB = 1 << 10, MIB = 1 << 20 };
static const double LINK_BYTES_PER_NS = 25;

// One thread's work is timed by its CPU time, which other load disturbs less.
static clockid_t timer = CLOCK_THREAD_CPUTIME_ID;

static double now(void) {
  struct timespec time;
  clock_gettime(timer, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

// Nanoseconds for one of `times` runs of the statement, which can use `i`.
#define BEST(rounds, times, ...) ({                             \
    double best = 1e30;                                         \
    for (int round = 0; round < (rounds); round++) {            \
      double start = now();                                     \
      for (int i = 0; i < (times); i++) { __VA_ARGS__; }        \
      double each = (now() - start) / (times);                  \
      best = each < best ? each : best;                         \
    }                                                           \
    best; })

static char* random_bytes(size_t size) {
  uint64_t* words = malloc(size);
  for (size_t i = 0; i < size / sizeof *words; i++) words[i] = i * 0x9e3779b97f4a7c15u;
  return (char*)words;
}

// Says whether the last of them was skipped.
static int repeat_an_upload(void) {
  enum { COUNT = 16 * KIB };
  int *host = host_array(COUNT, 0), *device = device_array(COUNT);
  uint64_t before = 0;
  for (int i = 0; i < 4; i++) {
    before = bytes_moved;
    HIP(hipMemcpy(device, host, COUNT * sizeof(int), UP));
  }
  return bytes_moved == before;
}

// `varies`: 0 for equal launches, 1 for two that take turns, 2 for a new value that the footprint ignores.
static void time_launch(const char* label, Stream stream, int varies, const char* kernel, int pointers) {
  int *arrays[65], n = 4096, value = 0;
  void *arguments[65], *varied[] = {&arrays[0], &n, &value};
  for (int i = 0; i < pointers; i++) arrays[i] = device_array(n), arguments[i] = &arrays[i];
  arguments[pointers] = &n;
  int* first = arrays[0];
#define TIME(function) BEST(40, 2500, if (varies == 1) arrays[0] = i & 1 ? first : arrays[2]; value = i; \
                            function(varies == 2 ? add : kernel, (dim3){16, 1, 1}, (dim3){256, 1, 1}, varies == 2 ? varied : arguments, 0, stream))
  double bare = TIME(bare_hipLaunchKernel);
  printf("launch, %-58s %7.0f ns added\n", label, TIME(hipLaunchKernel) - bare);
}

static void launches(void) {
  EXPECT(repeat_an_upload());
  time_launch("equal launches", 0, 0, blend, 3);
  time_launch("two launches in turn", 0, 1, blend, 3);
  time_launch("two launches in turn, non-blocking stream", new_stream(1), 1, blend, 3);
  time_launch("a time step that changes", 0, 2, blend, 3);
}

// The three calls that a compiler makes of `<<<>>>`, LAUNCHES times, for counting instructions.
static void counted_launches(void) {
  int *array = device_array(4096), n = 4096;
  EXPECT(repeat_an_upload() == !!getenv("HIPSKIP_COSTS"));
  for (int i = 0, count = atoi(getenv("LAUNCHES")); i < count; i++) {
    dim3 grid, block;
    size_t shared;
    Stream stream;
    HIP(__hipPushCallConfiguration((dim3){16, 1, 1}, (dim3){256, 1, 1}, 0, 0));
    HIP(__hipPopCallConfiguration(&grid, &block, &shared, &stream));
    HIP(hipLaunchKernel(add, grid, block, (void*[]){&array, &n, &i}, shared, stream));
  }
}

static void* launch_many(void* array) {
  Stream stream = new_stream(0);
  for (int i = 0; i < 250000; i++) LAUNCH(add, 256, stream, &array, INT(256), &i);
  return NULL;
}

static void threads(void) {
  timer = CLOCK_MONOTONIC;
  for (int count = 1; count <= 16; count *= 4) {
    pthread_t threads[16];
    double took = BEST(1, 1, for (int t = 0; t < count; t++) pthread_create(&threads[t], 0, launch_many, device_array(256));
                             for (int t = 0; t < count; t++) pthread_join(threads[t], 0));
    printf("launch, %2d threads of 250,000 each %39.0f ns a launch in all\n", count, took / 250000 / count);
  }
}

// Warm: two host buffers take turns. Cold: each copy has a new address, in more memory than the caches hold, so the
// shim takes the misses that a real copy would otherwise take.
// Downloads are left out: this runtime's change nothing, and so would all look like repeats.
static void new_copies(void) {
  const size_t spread = 512 * MIB, step = 4099 * 4100;
  char* host = random_bytes(spread + 256 * MIB);
  for (size_t size = 4 * KIB; size <= 256 * MIB; size *= 4) {
    void* in = device_array(size / 4);
    printf("upload that never repeats, %6zu KiB:", size / KIB);
    for (int cold = 0; cold < 2; cold++) {
      size_t at = 0;
#define COPY(function) BEST(10, 500, at = cold ? (at + step) % spread : step - at; function(in, host + at, size, UP))
      double bare = COPY(bare_hipMemcpy), added = COPY(hipMemcpy) - bare;
      printf(" %s %4.0f ns added, %7.3f%% at 25 GB/s%c", cold ? "cold" : "warm", added, 100 * added * LINK_BYTES_PER_NS / size, cold ? '\n' : ';');
    }
  }
}

static long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

static void live_buffers(void) {
  for (int count = 10; count <= 100000; count *= count == 10 ? 1000 : 10) {
    int **arrays = malloc(count * sizeof *arrays), *host = noise(host_array(64, 0), 64, 1);
    long before = peak_kib();
    double allocate = BEST(1, count, arrays[i] = device_array(64));
    double step = BEST(3, count, hipMemcpy(arrays[i], host, 256, UP); LAUNCH(add, 1, 0, &arrays[i % 2], INT(1), &i));
    double release = BEST(1, count, hipFree(arrays[i]));
    printf("%6d live buffers: %5.0f ns to allocate, %5.0f to upload and launch, %5.0f to free; %ld KiB more\n", count, allocate, step,
           release, peak_kib() - before);
    free(arrays);
  }
}

static void modules(void) {
  void *image = read_kernels(), *array = device_array(1);
  for (int count = 300; count <= 3000; count *= 10) {
    void **modules = malloc(count * sizeof *modules), *function;
    double load = BEST(1, count, HIP(hipModuleLoadData(&modules[i], image) || hipModuleGetFunction(&function, modules[i], add));
                       hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, (void*[]){&array, INT(1), &i}, 0));
    double unload = BEST(1, count, hipModuleUnload(modules[i]));
    printf("%6d modules: %5.0f us to load, check and launch one, %5.1f us to unload it\n", count, load / 1000, unload / 1000);
  }
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(launches), SCENARIO(counted_launches), SCENARIO(new_copies), SCENARIO(threads),
                                SCENARIO(live_buffers), SCENARIO(modules)};
  return run_scenario(scenarios, COUNT(scenarios), argc, argv);
}
