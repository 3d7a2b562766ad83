// Times calls through the shim beside the bare ones. Each figure is the best of several rounds.
#include "../../integration/tests/shim/programs/hip.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <time.h>

extern double link_time;
extern uint64_t bytes_moved, copies_made;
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

static int* repeat_an_upload(void) {
  int *host = host_array(KIB, 0), *device = device_array(KIB);
  for (int i = 0; i < 4; i++) HIP(hipMemcpy(device, host, KIB * sizeof(int), UP));
  return device;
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
  time_launch("nothing shadowed", 0, 1, blend, 3);
  time_launch("nothing shadowed, non-blocking stream", new_stream(1), 1, blend, 3);
  time_launch("nothing shadowed, non-blocking stream, a changing step", new_stream(1), 2, blend, 3);
  repeat_an_upload();
  time_launch("a range shadowed, equal launches", 0, 0, blend, 3);
  repeat_an_upload();
  time_launch("a range shadowed, two launches in turn", 0, 1, blend, 3);
  repeat_an_upload();
  time_launch("a range shadowed, a time step that changes", 0, 2, blend, 3);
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
static void new_copies(void) {
  const size_t spread = 512 * MIB, step = 4099 * 4100;
  char* host = random_bytes(spread + 256 * MIB);
  for (size_t size = 4 * KIB; size <= 256 * MIB; size *= 4) {
    void *in = device_array(size / 4), *out = device_array(size / 4);
    printf("copy that never repeats, %6zu KiB:", size / KIB);
    for (int cold = 0; cold < 2; cold++) {
      size_t at = 0;
#define COPY(function) BEST(10, 500, at = cold ? (at + step) % spread : step - at; function(in, host + at, size, UP); \
                            function(host + at, out, size, DOWN)) / 2
      double bare = COPY(bare_hipMemcpy), added = COPY(hipMemcpy) - bare;
      printf(" %s %4.0f ns added, %7.3f%% at 25 GB/s%c", cold ? "cold" : "warm", added, 100 * added * LINK_BYTES_PER_NS / size, cold ? '\n' : ';');
    }
  }
}

// The link is made slow, since the shim rightly refuses to compare where copying is faster.
static void skipped_copies(void) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  timer = CLOCK_MONOTONIC, link_time = 0.5;
  size_t largest = getenv("LARGEST_MIB") ? atol(getenv("LARGEST_MIB")) * MIB : 256 * MIB;
  for (size_t size = MIB; size <= largest; size *= 16) {
    char *host = random_bytes(size), *other = memcpy(malloc(size), host, size);
    void* device = device_array(size / 4);
    for (int i = 0; i < 3; i++) HIP(hipMemcpy(device, host, size, UP));
    uint64_t before = bytes_moved;
    double plain = 1e30, up = 1e30, down = 1e30;
    for (int round = 0; round < (size > 256 * MIB ? 2 : 8); round++) {
      double times[] = {BEST(3, 1, EXPECT(memcmp(host, other, size) == 0); __asm__ volatile("" ::: "memory")),
                        BEST(3, 1, hipMemcpy(device, host, size, UP)), BEST(3, 1, hipMemcpy(host, device, size, DOWN))};
      plain = times[0] < plain ? times[0] : plain, up = times[1] < up ? times[1] : up, down = times[2] < down ? times[2] : down;
    }
    EXPECT(bytes_moved == before);
    printf("skipped copy, %4zu MiB, %d core(s): memcmp %5.1f GB/s; upload takes %.2f, download %.2f times as long\n", size / MIB,
           CPU_COUNT(&cores), size / plain, up / plain, down / plain);
    HIP(hipFree(device));
    free(host), free(other);
  }
}

static void skipped_copies_on_one_core(void) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  sched_setaffinity(0, sizeof cores, &cores);
  skipped_copies();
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
    BEST(8, count, hipMemcpy(arrays[i], host, 256, UP));
    uint64_t moved = bytes_moved;
    double step = BEST(3, count, hipMemcpy(arrays[i], host, 256, UP); LAUNCH(add, 1, 0, &arrays[i % 2], INT(1), &i));
    double skipped = 1 - (bytes_moved - moved) / (3.0 * 256 * count), release = BEST(1, count, hipFree(arrays[i]));
    printf("%6d live buffers: %5.0f ns to allocate, %5.0f to upload (%3.0f%% skipped) and launch, %5.0f to free; %ld KiB more\n", count,
           allocate, step, 100 * skipped, release, peak_kib() - before);
    free(arrays);
  }
}

static void dirty_ranges(void) {
  link_time = 0.5;
  for (int count = 10000; count <= 100000; count *= 10) {
    size_t size = (size_t)count * 2 * KIB;
    char *host = random_bytes(size), *device = (char*)device_array(size / 4);
    for (int i = 0; i < 3; i++) HIP(hipMemcpy(device, host, size, UP));
    double launch = BEST(1, count, LAUNCH(add, 1, 0, POINTER(device + (size_t)i * 7919 % count * 2 * KIB), INT(1), &i));
    link_time = 0, copies_made = 0;
    double download = BEST(1, 1, hipMemcpy(host, device, size, DOWN)) / count;
    printf("%6d scattered writes: %5.0f ns a launch, %5.0f ns each in the download, which took %lu transfer(s)\n", count, launch, download, copies_made);
    link_time = 0.5;
    HIP(hipFree(device));
    free(host);
  }
}

static void modules(void) {
  void *image = read_kernels(), *array = device_array(1);
  repeat_an_upload();
  for (int count = 300; count <= 3000; count *= 10) {
    void **modules = malloc(count * sizeof *modules), *function;
    double load = BEST(1, count, HIP(hipModuleLoadData(&modules[i], image) || hipModuleGetFunction(&function, modules[i], add));
                       hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, (void*[]){&array, INT(1), &i}, 0));
    double unload = BEST(1, count, hipModuleUnload(modules[i]));
    printf("%6d modules: %5.0f us to load, check and launch one, %5.1f us to unload it\n", count, load / 1000, unload / 1000);
  }
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(launches), SCENARIO(new_copies), SCENARIO(skipped_copies_on_one_core), SCENARIO(skipped_copies),
                                SCENARIO(threads), SCENARIO(live_buffers), SCENARIO(dirty_ranges), SCENARIO(modules)};
  return run_scenario(scenarios, COUNT(scenarios), argc, argv);
}
