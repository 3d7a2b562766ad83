// Programs whose point is what the report says, or what happens to the process.
#include "bench.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void repeats(void) { settle((Bench[]){new_bench(0)}); }

static void call_plugin(Bench* b, int flags, const char* name) {
  void* plugin = dlopen(getenv("PLUGIN"), RTLD_NOW | flags);
  EXPECT(plugin);
  HIP(((int (*)(void*, int))dlsym(plugin, name))(b->device + SPOT, MARK));
  dlclose(plugin);
}
DEVICE_TRAP(plugin) { call_plugin(b, 0, "fill_directly"); }
DEVICE_TRAP(plugin_by_rtld_next) { call_plugin(b, 0, "fill_by_rtld_next"); }
DEVICE_TRAP(deep_bound_plugin) { call_plugin(b, RTLD_DEEPBIND, "fill_directly"); }
DEVICE_TRAP(transport) { call_plugin(b, 0, "fill_by_hsa"); }
DEVICE_TRAP(hsa_by_dlsym) { dlsym(RTLD_DEFAULT, "hsa_init"), b->device[SPOT] = MARK; }

static void missing_functions(void) {
  EXPECT(!dlsym(RTLD_DEFAULT, "hipNoSuchFunction") && dlerror());
  EXPECT(dlsym(RTLD_NEXT, "puts") == dlsym(RTLD_DEFAULT, "puts") && dlsym(RTLD_DEFAULT, "hipMalloc"));
}

static void wait_for_success(pid_t child) {
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

// One child from before HIP was used, one from after that leaves by `_exit`, and one that does nothing.
static void children(void) {
  pid_t child;
  if ((child = fork()) == 0) repeats(), exit(0);
  wait_for_success(child);
  repeats();
  if ((child = fork()) == 0) repeats(), _exit(0);
  wait_for_success(child);
  if ((child = fork()) == 0) exit(0);
  wait_for_success(child);
}

static Bench at_exit;
static void copy_at_exit(void) {
  settle(&at_exit);
  HIP(hipFree(at_exit.device));
}
static void exit_handler(void) {
  atexit(copy_at_exit);
  at_exit = new_bench(0);
}

static void waste(void) {
  int *weights = noise(host_array(N, 0), N, 1), *host = host_array(N, 0);
  int *kept = device_array(N), *index = device_array(N), *scattered = device_array(N), *out = device_array(N);
  HIP(hipMemset(index, 0, SIZE));
  for (int i = 0; i < 10; i++) {
    HIP(hipMemcpy(kept, weights, SIZE, UP));  // repeats
    HIP(hipMemcpy(out, noise(host, N, i), SIZE, UP));  // is overwritten
    HIP(LAUNCH(blend, N, 0, &kept, &kept, &out, INT(N)) || LAUNCH(scatter, 1, 0, POINTER(scattered + N / 2), &index, &i));
    HIP(hipMemcpy(host, scattered, SIZE, DOWN));  // may have been written
  }
}

static void never_repeats(void) {
  int *host = host_array(N, 0), *device = device_array(N);
  for (int i = 0; i < 100; i++) HIP(hipMemcpy(device, noise(host, N, i), SIZE, UP));
}

// The same zeros go up each time, and a kernel changes them each time.
static void only_seems_to_repeat(void) {
  int *host = host_array(N, 0), *device = device_array(N);
  for (int i = 0; i < 400; i++) HIP(hipMemcpy(device, host, SIZE, UP) || LAUNCH(add, N, 0, &device, INT(N), INT(1)));
}

// The same bytes go up each time, but into memory that is not pooled.
static void stream_ordered_wrapper(void) {
  int *host = noise(host_array(N, 0), N, 1), *device;
  for (int i = 0; i < 400; i++) HIP(hipMallocAsync(&device, SIZE, 0) || hipMemcpy(device, host, SIZE, UP) || hipFreeAsync(device, 0));
}

static void queued_repeats(void) {
  int *host = noise(host_array(N, 1), N, 1), *device = device_array(N);
  for (int i = 0; i < 10; i++) HIP(hipMemcpyAsync(device, host, SIZE, UP, 0) || hipStreamSynchronize(0));
}

static void dropped_atomic(void) {
  int *sum = host_array(1, 1), *safe = device_array(1);
  HIP(LAUNCH(add_float, 1, 0, &safe) || hipDeviceSynchronize());
  fputs("safe so far\n", stderr);
  for (int i = 0; i < 3; i++) HIP(LAUNCH(add_float, 1, 0, &sum) || hipDeviceSynchronize());
}

// Repeats any call that fails, and checks every result.
static void persistent(void) {
  enum { COUNT = 1 << 15 };
  int *pinned, *device, *pageable = host_array(COUNT, 0);
  Stream stream;
  RETRY(hipStreamCreateWithFlags(&stream, 0));
  RETRY(hipHostMalloc(&pinned, COUNT * sizeof(int), 0));
  noise(pinned, COUNT, 1);
  for (int i = 0; i < 5; i++) {
    RETRY(hipMalloc(&device, COUNT * sizeof(int)));
    pinned[SPOT] = pinned[COUNT - 1] = i;
    RETRY(hipMemcpyWithStream(device, pinned, COUNT * sizeof(int), UP, stream));
    RETRY(LAUNCH(add, 1, stream, &device, INT(1), INT(1)));
    int expected = pinned[0] + 1;
    RETRY(hipMemcpyAsync(pinned, device, COUNT * sizeof(int), DOWN, stream));
    RETRY(hipMemcpy(pageable, device, COUNT * sizeof(int), DOWN));
    EXPECT(pinned[0] == expected && pinned[SPOT] == i && memcmp(pinned, pageable, COUNT * sizeof(int)) == 0);
    RETRY(hipFree(device));
  }
  free(pageable);
}

// The runtime is told to refuse the graph. The thread has made no call before.
static void* instantiate_in_vain(void* graph) {
  void* executable;
  EXPECT(hipGraphInstantiate(&executable, graph, 0, 0, 0) == OUT_OF_MEMORY);
  EXPECT(hipGetLastError() == OUT_OF_MEMORY);
  return 0;
}

static void no_room_on_a_new_thread(void) {
  void* graph;
  pthread_t thread;
  HIP(hipGraphCreate(&graph, 0));
  EXPECT(pthread_create(&thread, 0, instantiate_in_vain, graph) == 0);
  EXPECT(pthread_join(thread, 0) == 0);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {
      SCENARIO(repeats), SCENARIO(plugin), SCENARIO(plugin_by_rtld_next), SCENARIO(deep_bound_plugin), SCENARIO(transport),
      SCENARIO(hsa_by_dlsym), SCENARIO(queued_repeats), SCENARIO(no_room_on_a_new_thread),
      SCENARIO(missing_functions), SCENARIO(children), SCENARIO(exit_handler), SCENARIO(waste), SCENARIO(never_repeats),
      SCENARIO(only_seems_to_repeat), SCENARIO(stream_ordered_wrapper), SCENARIO(dropped_atomic), SCENARIO(persistent),
  };
  return run_scenario(scenarios, COUNT(scenarios), argc, argv);
}
