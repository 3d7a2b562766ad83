// Programs that a careless skip breaks. All but `checked_atomic` pass with no shim too.
#include "bench.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

DEVICE_TRAP(strided_copy) { HIP(hipMemcpy2D(b->device + SPOT - 64, 256, (int[]){1, MARK}, 4, 4, 2, UP)); }
DEVICE_TRAP(stream_write) { HIP(hipStreamWriteValue32(new_stream(1), b->device + SPOT, MARK, 0)); }
DEVICE_TRAP(wrong_kind) {
  HIP(hipMemsetD32(b->before, MARK, 1) || hipMemcpy(b->device + SPOT, b->before, sizeof(int), UP));
}
DEVICE_TRAP(from_managed) {
  int* managed;
  HIP(hipMallocManaged(&managed, sizeof(int), 1));
  *managed = MARK;
  HIP(hipMemcpy(b->device + SPOT, managed, sizeof(int), ANY_KIND));
}
DEVICE_TRAP(copy_3d) {
  size_t side[] = {0, 0, 0, 0, (size_t)INT(MARK), 4, 4, 1, 0, 0, 0, 0, (size_t)(b->device + SPOT), 4, 4, 1, 4, 1, 1, UP};
  HIP(hipMemcpy3D(side));
}
DEVICE_TRAP(fill_3d) {
  // Only the lowest byte of MARK is missing, and it is the last that the fill reaches.
  HIP(hipMemsetD32(b->device + SPOT, -1, 1));
  for (int i = 0; i < 2; i++) HIP(hipMemcpy(b->back, b->device, SIZE, DOWN));
  HIP(hipMemset3D((Pitched){b->device + SPOT - 4 * 64, 256, 1, 3}, MARK, (Extent){1, 2, 2}));
}
DEVICE_TRAP(unbounded_from_the_neighbour) {
  HIP(hipMemsetD32(b->before, SPOT - N, 1) || LAUNCH(scatter, 1, 0, POINTER(b->device + N), &b->before, INT(MARK)));
}
DEVICE_TRAP(peer_kernel) {
  HIP(hipSetDevice(1));
  hipDeviceEnablePeerAccess(0, 0), hipGetLastError();
  poke(b, 0);
  HIP(hipDeviceSynchronize() || hipSetDevice(0));
}
DEVICE_TRAP(peer_copy) {
  HIP(hipSetDevice(1));
  int* far = device_array(1);
  HIP(hipMemsetD32(far, MARK, 1) || hipMemcpyPeer(b->device + SPOT, 0, far, 1, sizeof(int)));
  HIP(hipDeviceSynchronize() || hipSetDevice(0));
}
DEVICE_TRAP(destroyed_stream) {
  Stream stream = new_stream(1);
  poke(b, stream);
  HIP(hipStreamDestroy(stream));
}
static void* poke_on_own_stream(void* b) { return poke(b, PER_THREAD), NULL; }
DEVICE_TRAP(another_thread) {
  pthread_t thread;
  pthread_create(&thread, 0, poke_on_own_stream, b), pthread_join(thread, 0);
}
DEVICE_TRAP(built_graph) {
  void *graph, *node, *exec;
  struct { dim3 block; void** extra; const void* kernel; dim3 grid; void** arguments; unsigned shared; } launch = {
      {1, 1, 1}, 0, fill, {1, 1, 1}, (void*[]){POINTER(b->device + SPOT), INT(1), INT(MARK)}};
  HIP(hipGraphCreate(&graph, 0) || hipGraphAddKernelNode(&node, graph, 0, 0, &launch));
  HIP(hipGraphInstantiate(&exec, graph, 0, 0, 0) || hipGraphLaunch(exec, new_stream(1)));
}
DEVICE_TRAP(table_changes) {
  static int* table;
  table = table ? table : device_array(N);
  for (int i = 0; i < 4; i++) {
    HIP(hipMemcpy(table, (int*[]){0, i < 3 ? b->before : b->device + SPOT}, 2 * sizeof table, UP));
    HIP(LAUNCH(fill_through_table, 1, 0, &table, INT(1), INT(MARK)));
  }
}
DEVICE_TRAP(table_changed_on_the_device) {
  int* table = device_array(N);
  HIP(hipMemcpy(table, (int*[]){b->before, b->before, b->device + SPOT}, 3 * sizeof table, UP));
  HIP(LAUNCH(fill_through_table, 1, 0, &table, INT(1), INT(MARK)));
  HIP(hipMemcpy(table + 2, table + 4, sizeof table, ACROSS));
  HIP(LAUNCH(fill_through_table, 1, 0, &table, INT(1), INT(MARK)));
}
// The kernel is held up until its table has changed.
DEVICE_TRAP(table_changes_after_the_launch) {
  int *table = device_array(N), *flag = host_array(1, 1);
  Stream held = new_stream(1);
  HIP(hipMemcpy(table, (int*[]){b->before, b->before}, 2 * sizeof table, UP));
  HIP(LAUNCH(wait_for, 1, held, &flag) || LAUNCH(fill_through_table, 1, held, &table, INT(1), INT(MARK)));
  round_trip(b);
  HIP(hipMemcpy(table, (int*[]){b->before, b->device + SPOT}, 2 * sizeof table, UP));
  round_trip(b);
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
}

// A large PCIe BAR lets the CPU, a system call or a network card write device memory.
DEVICE_TRAP(cpu_store) { b->device[SPOT] = MARK; }
DEVICE_TRAP(read_into_device) {
  int ends[2];
  EXPECT(pipe(ends) == 0 && write(ends[1], INT(MARK), sizeof(int)) == sizeof(int));
  EXPECT(read(ends[0], b->device + SPOT, sizeof(int)) == sizeof(int));
}
// The simulator refuses to share memory, so a store stands for the other process's. It comes long after the export.
DEVICE_TRAP(exported) {
  char handle[64];
  hipIpcGetMemHandle(handle, b->device), hipGetLastError();
  settle(b);
  b->device[SPOT] = MARK;
}

static void fill_by(Bench* b, void* function) {
  EXPECT(function);
  HIP(((int (*)(void*, int, size_t))function)(b->device + SPOT, MARK, 1));
}
static void* runtime(void) {
  int version;
  char name[32];
  HIP(hipRuntimeGetVersion(&version));
  snprintf(name, sizeof name, "libamdhip64.so.%d", version / 10000000);
  return dlopen(name, RTLD_NOW);
}
DEVICE_TRAP(found_by_dlsym) { fill_by(b, dlsym(runtime(), "hipMemsetD32")); }
DEVICE_TRAP(found_by_dlvsym) { fill_by(b, dlvsym(runtime(), "hipMemsetD32", "hip_4.2")); }
DEVICE_TRAP(found_by_rtld_next) { fill_by(b, dlsym(RTLD_NEXT, "hipMemsetD32")); }
DEVICE_TRAP(found_by_proc_address) {
  void* function;
  HIP(hipGetProcAddress("hipMemsetD32", &function, 602, 0, 0));
  fill_by(b, function);
}

// The kernel is still queued when the bytes are copied, on a stream that the copy does not wait for.
static void write_still_to_come(void) {
  Bench b = new_bench(0);
  Stream stream = new_stream(1);
  for (int i = 0; i < 3; i++) {
    poke(&b, stream);
    for (int j = 0; j < 3; j++) HIP(hipMemcpy(b.back, b.device, SIZE, DOWN));
    HIP(hipStreamSynchronize(stream) || hipMemcpy(b.back, b.device, SIZE, DOWN));
    EXPECT(b.back[SPOT] == MARK);
    settle(&b);
  }
}

// Two streams upload the same bytes. The second must not count on the first.
static void upload_still_to_come(void) {
  Bench b = new_bench(1);
  Stream first = new_stream(1), second = new_stream(1);
  for (int i = 0; i < 3; i++) {
    b.host[SPOT] = i;
    HIP(hipMemcpyAsync(b.device, b.host, SIZE, UP, first) || hipMemcpyAsync(b.device, b.host, SIZE, UP, second));
    HIP(hipStreamSynchronize(second));
    expect_on_device(&b, SPOT, i);
    HIP(hipDeviceSynchronize());
    settle(&b);
  }
}

// A copy is the program's only wait.
static void skipped_copies_wait(void) {
  Bench b = new_bench(0);
  int* flag = host_array(1, 1);
  Stream stream = new_stream(0);
  for (int i = 1; i <= 4; i++) {
    HIP(LAUNCH(fill, 1, i < 3 ? stream : 0, &flag, INT(1), &i));
    HIP(i == 1 ? hipMemcpy(b.device, b.host, SIZE, UP) : i == 2 ? hipMemcpy(b.back, b.device, SIZE, DOWN)
        : i == 3 ? hipMemcpy_spt(b.device, b.host, SIZE, UP) : hipMemcpyWithStream(b.device, b.host, SIZE, UP, stream));
    EXPECT(*flag == i);
  }
}

// A copy on the null stream is all that orders two blocking streams.
static void skipped_copies_keep_order(void) {
  Bench b = new_bench(1);
  int* result = host_array(1, 1);
  Stream first = new_stream(0), second = new_stream(0);
  for (int i = 1; i <= 4; i++) {
    HIP(hipMemsetAsync(b.before, i, sizeof(int), first));
    HIP(i % 2 ? hipMemcpyAsync(b.device, b.host, SIZE, UP, 0) : hipMemcpyAsync(b.back, b.device, SIZE, DOWN, 0));
    HIP(hipMemcpyAsync(result, b.before, sizeof(int), DOWN, second) || hipStreamSynchronize(second));
    EXPECT(*result == i * 0x01010101);
    HIP(hipDeviceSynchronize());
  }
}

static void mark(void* host) { ((int*)host)[SPOT] = MARK; }
static void callback_changes_the_source(void) {
  for (int pinned = 0; pinned < 2; pinned++) {
    Bench b = new_bench(pinned);
    Stream stream = new_stream(0);
    HIP(hipLaunchHostFunc(pinned ? 0 : stream, mark, b.host));
    // An asynchronous upload of pageable memory may be staged at once, ahead of the callback.
    HIP((pinned ? hipMemcpyAsync : hipMemcpyWithStream)(b.device, b.host, SIZE, UP, stream));
    HIP(hipStreamSynchronize(stream));
    expect_on_device(&b, SPOT, MARK);
  }
}

static void kernel_changes_the_source(void) {
  Bench b = new_bench(1);
  Stream first = new_stream(1), second = new_stream(1);
  Event event;
  HIP(hipEventCreate(&event) || LAUNCH(fill, 1, first, POINTER(b.host + SPOT), INT(1), INT(MARK)));
  HIP(hipEventRecord(event, first) || hipStreamWaitEvent(second, event, 0));
  HIP(hipMemcpyAsync(b.device, b.host, SIZE, UP, second) || hipStreamSynchronize(second));
  expect_on_device(&b, SPOT, MARK);
}

// Uploads repeat behind a kernel until other work before them writes the source, by any of its addresses.
static void earlier_work_changes_the_source(void) {
  int file = memfd_create("pages", 0), *views[2], *mapped;
  EXPECT(ftruncate(file, SIZE) == 0);
  for (int i = 0; i < 2; i++) HIP(hipHostRegister(views[i] = mmap(0, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), SIZE, 0));
  HIP(hipHostGetDevicePointer(&mapped, views[1], 0));
  Bench b = new_bench(1);
  int* pinned = b.host;
  Stream own = new_stream(1), other = new_stream(1);
  Event event;
  HIP(hipEventCreate(&event));
  for (int way = 0; way < 24; way++) {
    int how = way % 4, address = way / 4 % 3, *target = (int*[]){pinned, views[1], mapped}[address];
    Stream writer = way < 12 ? own : other;
    b.host = noise(address ? views[0] : pinned, N, 1);
    HIP(hipMemsetD32(b.before, MARK, N) || hipDeviceSynchronize());
    for (int i = 0; i < 6; i++) {
      if (i == 5) HIP(how == 0 ? LAUNCH(fill, 1, writer, POINTER(target + SPOT), INT(1), INT(MARK))
                      : how == 1 ? hipMemcpyAsync(target + SPOT, b.before, sizeof(int), ANY_KIND, writer)
                      : how == 2 ? hipMemcpyAsync(target, b.before, SIZE, ANY_KIND, writer)
                                 : hipStreamWriteValue32(writer, target + SPOT, MARK, 0));
      HIP(hipEventRecord(event, writer) || hipStreamWaitEvent(own, event, 0) || LAUNCH(fill, 1, own, &b.after, INT(1), &i));
      HIP(hipMemcpyAsync(b.device, b.host, SIZE, UP, own) || hipMemcpyAsync(b.back, b.before, SIZE, DOWN, own));
      HIP(hipDeviceSynchronize());
    }
    expect_on_device(&b, SPOT, MARK);
  }
}

// A copy between devices is all that orders their null streams, whichever way it goes.
static void peer_copy_orders_two_devices(void) {
  Bench b = new_bench(1);
  HIP(hipSetDevice(1));
  int* far = device_array(1);
  for (int way = 0; way < 4; way++) {
    HIP(hipSetDevice(0));
    b.host[SPOT] = way;
    settle(&b);
    HIP(hipSetDevice(1) || hipLaunchHostFunc(0, mark, b.host) || hipSetDevice(way / 2));
    HIP(way % 2 ? hipMemcpyPeer(far, 1, b.before, 0, sizeof(int)) : hipMemcpyPeer(b.before, 0, far, 1, sizeof(int)));
    HIP(hipSetDevice(0) || hipMemcpyAsync(b.device, b.host, SIZE, UP, 0));
    expect_on_device(&b, SPOT, MARK);
    HIP(hipSetDevice(1) || hipDeviceSynchronize());
  }
}

// A queued download has yet to take its bytes when an upload brings others.
static void device_is_still_being_read(void) {
  Bench b = new_bench(1);
  Stream stream = new_stream(1);
  for (int i = 0; i < 3; i++) {
    int old = b.host[SPOT];
    b.host[SPOT] = b.back[SPOT] = MARK - i;
    HIP(hipMemcpyAsync(b.back, b.device, SIZE, DOWN, stream) || hipMemcpyAsync(b.device, b.host, SIZE, UP, stream));
    HIP(hipStreamSynchronize(stream));
    EXPECT(b.back[SPOT] == old);
    expect_on_device(&b, SPOT, MARK - i);
    settle(&b);
  }
}

// The stream is held up until the host has changed its buffers, so the calls must neither block nor look too early.
static void host_holds_the_stream_up(void) {
  Bench b = new_bench(1);
  int* flag = host_array(1, 1);
  Stream stream = new_stream(1);
  HIP(LAUNCH(wait_for, 1, stream, &flag) || hipMemcpyAsync(b.back, b.device, SIZE, DOWN, stream));
  HIP(hipMemcpyAsync(b.device, b.host, SIZE, UP, stream));
  int old = b.host[SPOT];
  b.back[SPOT] = b.host[SPOT] = MARK;
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  HIP(hipStreamSynchronize(stream));
  EXPECT(b.back[SPOT] == old);
  expect_on_device(&b, SPOT, MARK);
}

// Neither a blocking copy nor an upload that HIP 7 stages waits for a non-blocking stream.
static void beside_a_waiting_kernel(void) {
  Bench b = new_bench(0);
  int* flag = host_array(1, 1);
  Stream held = new_stream(1);
  alarm(60);
  HIP(LAUNCH(wait_for, 1, held, &flag));
  settle(&b);
  int version;
  HIP(hipRuntimeGetVersion(&version));
  if (version >= 70000000) HIP(hipMemcpyAsync(b.device, b.host, SIZE, UP, held));
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  HIP(hipDeviceSynchronize());
}

// An event on the null stream is no work, yet it puts one blocking stream behind another.
static void behind_a_null_event(void) {
  Bench b = new_bench(0);
  int* flag = host_array(1, 1);
  Stream held = new_stream(0), linked = new_stream(0);
  Event event;
  alarm(60);
  for (int i = 0; i < 4; i++) HIP(hipMemcpyAsync(b.device, b.host, SIZE, UP, linked) || hipDeviceSynchronize());
  HIP(hipEventCreate(&event) || LAUNCH(wait_for, 1, held, &flag) || hipEventRecord(event, 0));
  int version;
  HIP(hipRuntimeGetVersion(&version));
  if (version >= 60000000) HIP(hipMemcpyAsync(b.device, b.host, SIZE, UP, linked));
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  HIP(hipDeviceSynchronize());
}

static Stream captured;
static void* begin_capture_and_release(void* flag) {
  enum { RELAXED = 2 };
  usleep(100000);
  HIP(hipStreamBeginCapture(captured, RELAXED));
  __atomic_store_n((int*)flag, 1, __ATOMIC_RELEASE);
  return NULL;
}

// Another thread begins a capture while a download waits, of which a part then has to move.
static void capture_begins_meanwhile(void) {
  Bench b = new_bench(0);
  int* flag = host_array(1, 1);
  pthread_t thread;
  void* graph;
  captured = new_stream(1);
  HIP(LAUNCH(wait_for, 1, 0, &flag));
  poke(&b, 0);
  pthread_create(&thread, NULL, begin_capture_and_release, flag);
  HIP(hipMemcpyAsync(b.back, b.device, SIZE, DOWN, 0));
  pthread_join(thread, NULL);
  HIP(hipStreamEndCapture(captured, &graph));
  EXPECT(b.back[SPOT] == MARK);
}

static void wait_on_the_host(void* flag) {
  while (!__atomic_load_n((int*)flag, __ATOMIC_ACQUIRE)) {}
}

// A download waits behind a kernel or a callback, directly or by way of an event, while a later call changes its source.
static void download_is_overtaken(void) {
  Bench b = new_bench(1);
  int* flag = host_array(1, 1);
  Stream held = new_stream(1), joined = new_stream(1), other = new_stream(1);
  Event event;
  HIP(hipEventCreate(&event));
  for (int way = 0; way < 6; way++) {
    settle(&b);
    *flag = 0;
    HIP(way % 3 == 0 ? hipLaunchHostFunc(held, wait_on_the_host, flag) : LAUNCH(way % 3 == 1 ? wait_for : wait_by_fence, 1, held, &flag));
    HIP(hipEventRecord(event, held) || hipStreamWaitEvent(joined, event, 0));
    HIP(hipMemcpyAsync(b.back, b.device, SIZE, DOWN, way < 3 ? held : joined));
    poke(&b, other);
    HIP(hipStreamSynchronize(other));
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    HIP(hipDeviceSynchronize());
    EXPECT(b.back[SPOT] == MARK);
  }
}

// Changing the source too early is a race, but a later upload must still be right.
static void source_changed_too_early(void) {
  Bench b = new_bench(1);
  for (int value = 1; value < 4; value++) {
    b.host[SPOT] = value;
    HIP(hipMemcpyAsync(b.device, b.host, SIZE, UP, 0));
    b.host[SPOT] = MARK;
    HIP(hipDeviceSynchronize());
    b.host[SPOT] = value;
    round_trip(&b);
  }
}

static void capture(void) {
  Bench b = new_bench(1);
  Stream stream = new_stream(0);
  void *graph, *exec;
  HIP(hipStreamBeginCapture(stream, 0) || hipMemcpyAsync(b.device, b.host, SIZE, UP, stream) || hipStreamEndCapture(stream, &graph));
  HIP(hipGraphInstantiate(&exec, graph, 0, 0, 0));
  settle(&b);
  b.host[SPOT] = MARK;
  HIP(hipGraphLaunch(exec, stream) || hipMemcpy(b.back, b.device, SIZE, DOWN));
  EXPECT(b.back[SPOT] == MARK);
  settle(&b);
  HIP(hipStreamBeginCapture(stream, 0));
  EXPECT(hipMemcpy(b.device, b.host, SIZE, UP) == CAPTURE_IMPLICIT && hipStreamEndCapture(stream, &graph) != 0);
  hipGetLastError();
  settle(&b);
}

static void kernel_writes_a_variable(void) {
  int values[COEFFICIENTS], seen[COEFFICIENTS], *address;
  noise(values, COEFFICIENTS, 1);
  for (int i = 0; i < 12; i++) {
    HIP(hipMemcpyToSymbol(coefficients, values, sizeof values, 0, UP));
    if (i % 4 == 3) HIP(LAUNCH(set_coefficient, 1, 0, &i, INT(MARK)));
    if (i == 9) HIP(hipGetSymbolAddress(&address, coefficients) || hipMemsetD32(address + i, MARK, 1));
    HIP(hipMemcpyFromSymbol(seen, coefficients, sizeof seen, 0, DOWN));
    for (int j = 0; j < COEFFICIENTS; j++) EXPECT(seen[j] == (j == i && (i % 4 == 3 || i == 9) ? MARK : values[j]));
  }
  EXPECT(hipMemcpyToSymbol(coefficients, values, sizeof values, 4, UP) == INVALID_VALUE);
}

// The same address comes back with other contents.
static void address_is_reused(void) {
  Bench b = new_bench(0);
  for (int i = 0; i < 6; i++) {
    HIP(i < 2 ? hipFree(b.device) : hipFreeAsync(b.device, 0));
    HIP(hipStreamSynchronize(0));
    HIP(i < 1 ? hipMalloc(&b.device, SIZE) : hipMallocAsync(&b.device, SIZE, 0));
    HIP(hipMemset(b.device, i, SIZE));
    settle(&b);
  }
}

static void reset(void) {
  for (int i = 0; i < 2; i++) {
    Bench b = new_bench(1);
    Stream stream = new_stream(1);
    poke(&b, stream);
    HIP(hipMemcpyAsync(b.back, b.device, SIZE, DOWN, stream) || hipDeviceReset());
  }
  device_trap(change_stream_write);
}

static void errors(void) {
  Bench b = new_bench(0);
  int version;
  HIP(hipRuntimeGetVersion(&version));
  EXPECT(hipMemcpy(b.device + 1, b.host, SIZE, UP) == INVALID_VALUE && hipMemcpy(b.device, 0, SIZE, UP) == INVALID_VALUE);
  EXPECT(hipMemcpy(b.device, b.host, SIZE, 9) != 0 && hipGetLastError() != 0);
  settle(&b);
  EXPECT(hipPeekAtLastError() == 0);
  // Up to HIP 6 any call overwrites the last error, and later none that succeeds does.
  for (int i = 0; i < 3; i++) {
    EXPECT(hipSetDevice(99) == INVALID_DEVICE);
    HIP(i == 0 ? hipMemcpy(b.device, b.host, SIZE, UP) : i == 1 ? hipMemcpy(b.back, b.device, SIZE, DOWN) : hipMemcpy_spt(b.back, b.device, SIZE, DOWN));
    EXPECT(hipGetLastError() == (version >= 70000000 ? INVALID_DEVICE : 0));
  }
}

// A copy that would be skipped is where the program learns of a fault.
static void fault(void) {
  Bench b = new_bench(0);
  HIP(LAUNCH(fill, 1, 0, POINTER((void*)4096), INT(1), INT(0)));
  EXPECT(hipMemcpy(b.device, b.host, SIZE, UP) != 0);
}

static void checked_atomic(void) {
  settle((Bench[]){new_bench(0)});
  void *module, *function, *variable;
  HIP(hipModuleLoadData(&module, read_kernels()) || hipModuleGetFunction(&function, module, add_anywhere));
  HIP(hipModuleGetGlobal(&variable, 0, module, "coefficients") || hipMemsetD32(variable, 5, 1));
  HIP(hipMemcpyToSymbol(coefficients, INT(5), sizeof(int), 0, UP));
  for (int from_module = 0; from_module < 2; from_module++) {
    uint64_t out[65];
    int* device = device_array(130);
    HIP(hipMemset(device, 0, sizeof out));
    HIP(from_module ? hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, 0, (void*[]){&device, INT(2)}, 0)
                    : LAUNCH(add_anywhere, 64, 0, &device, INT(2)));
    HIP(hipMemcpy(out, device, sizeof out, DOWN));
    EXPECT(out[0] == 32 * 5);
    for (int lane = 0; lane < 64; lane++) EXPECT(out[1 + lane] == (lane & 1 ? 1 : 6));
  }
}

// Calls a wrapper until its block is pooled, and gives the pointer that it last freed.
static __attribute__((noinline)) int* call_wrapper(int times, void (*before_free)(int*)) {
  static int host[N];
  int* device = 0;
  noise(host, N, 1);
  for (int i = 0; i < times; i++) {
    device = device_array(N);
    HIP(hipMemcpy(device, host, SIZE, UP));
    if (before_free && i == times - 1) before_free(device);
    HIP(hipFree(device));
  }
  return device;
}

static void pooled_blocks_look_freed(void) {
  size_t before, after, total, size;
  int value, *base;
  char handle[64];
  HIP(hipMemGetInfo(&before, &total));
  EXPECT(hipFree(call_wrapper(5, 0)) == INVALID_VALUE);
  EXPECT(hipMemcpy(call_wrapper(5, 0), &value, sizeof value, UP) == INVALID_VALUE);
  EXPECT(hipMemcpy(&value, call_wrapper(5, 0) + 9, sizeof value, DOWN) == INVALID_VALUE);
  EXPECT(hipMemset(call_wrapper(5, 0), 0, 4) == INVALID_VALUE);
  EXPECT(hipMemGetAddressRange(&base, &size, call_wrapper(5, 0)) != 0);
  EXPECT(hipIpcGetMemHandle(handle, call_wrapper(5, 0)) != 0);
  hipGetLastError();
  call_wrapper(5, 0);
  HIP(hipMemGetInfo(&after, &total));
  EXPECT(after == before);
  // Only verification looks at the arguments of every launch.
  if (*getenv("LD_PRELOAD") && !getenv("HIPSKIP_VERIFY")) return;
  HIP(LAUNCH(fill, 1, 0, POINTER(call_wrapper(5, 0) + N / 2), INT(1), INT(0)));
  EXPECT(hipDeviceSynchronize() != 0);
}

static int* freed_flag;
static void set_flag_elsewhere(int* device) { HIP(LAUNCH(fill, 1, new_stream(1), &freed_flag, INT(1), INT(1))); }
static void pooled_free_waits(void) {
  freed_flag = host_array(1, 1);
  call_wrapper(6, set_flag_elsewhere);
  EXPECT(*freed_flag == 1);
}

static void pool_gives_way(void) {
  size_t free, total;
  void* all;
  int* spot = device_array(1);
  HIP(hipMemGetInfo(&free, &total));
  hipSetDevice(99);
  HIP(hipMalloc(&all, 1));
  int after_a_success = hipGetLastError();
  HIP(hipFree(all));
  for (int round = 0; round < 4; round++) {
    int is_dirty = round % 2, is_busy = round / 2;
    call_wrapper(6, 0);
    if (is_busy) HIP(LAUNCH(fill, 1, 0, &spot, INT(1), INT(MARK)));
    if (is_dirty) hipSetDevice(99);
    HIP(hipMalloc(&all, free));
    int (*status_of_last_call)(void) = dlsym(RTLD_DEFAULT, "hipExtGetLastError");
    EXPECT(!after_a_success || status_of_last_call() == 0);
    EXPECT(hipGetLastError() == (is_dirty ? after_a_success : 0));
    HIP(hipFree(all));
  }
}

int hipMalloc3D(Pitched*, Extent), hipMemAllocPitch(void*, size_t*, size_t, size_t, unsigned);
int hipMemCreate(void*, size_t, void*, uint64_t);

static void hopeless_allocation_does_not_wait(void) {
  int* flag = host_array(1, 1);
  void* huge;
  alarm(60);
  HIP(hipSetDevice(1));
  Stream elsewhere = new_stream(1);
  HIP(hipSetDevice(0));
  call_wrapper(6, 0);
  HIP(LAUNCH(wait_for, 1, new_stream(1), &flag));
  for (int i = 0; i < 2; i++) EXPECT(hipMalloc(&huge, 1ul << 44) == OUT_OF_MEMORY);
  EXPECT(hipGetLastError() == OUT_OF_MEMORY);
  EXPECT(hipMallocAsync(&huge, 1ul << 44, new_stream(1)) == OUT_OF_MEMORY);
  EXPECT(hipMallocAsync(&huge, 1ul << 44, elsewhere) == OUT_OF_MEMORY);
  EXPECT(hipMallocManaged(&huge, 1ul << 47, 1) == OUT_OF_MEMORY);
  EXPECT(hipMalloc3D(&(Pitched){0}, (Extent){1 << 16, 1 << 14, 1 << 14}) == OUT_OF_MEMORY);
  EXPECT(hipMemAllocPitch(&huge, &(size_t){0}, 1 << 22, 1 << 22, 4) == OUT_OF_MEMORY);
  int pinned_on_device_0[8] = {1, 0, 1, 0};
  EXPECT(hipMemCreate(&huge, 1ul << 44, pinned_on_device_0, 0) == OUT_OF_MEMORY);
  EXPECT(hipHostMalloc(&huge, 1ul << 44, 0) == OUT_OF_MEMORY);
  hipGetLastError();
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  HIP(hipDeviceSynchronize());
}

int hipDeviceGetDefaultMemPool(void*, int), hipMallocFromPoolAsync(void*, size_t, void*, Stream);

static void room_is_made_on_one_device(void) {
  int* flag = host_array(1, 1);
  size_t free, total;
  void* all;
  alarm(60);
  HIP(hipMemGetInfo(&free, &total));
  call_wrapper(6, 0);
  HIP(hipSetDevice(1));
  call_wrapper(6, 0);
  HIP(LAUNCH(wait_for, 1, new_stream(1), &flag));
  HIP(hipSetDevice(0));
  HIP(hipMalloc(&all, free));
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
}

static void room_is_made_for_the_pool_of_another_device(void) {
  size_t free, total;
  void *all, *pool;
  HIP(hipSetDevice(1));
  HIP(hipMemGetInfo(&free, &total));
  call_wrapper(6, 0);
  HIP(hipSetDevice(0));
  HIP(hipDeviceGetDefaultMemPool(&pool, 1));
  HIP(hipMallocFromPoolAsync(&all, free, pool, new_stream(1)));
  HIP(hipGetLastError());
}

// Until it is written, a page of a private mapping follows its file.
static void download_into_a_private_mapping(void) {
  Bench b = new_bench(0);
  int file = fileno(tmpfile());
  EXPECT(write(file, b.host, SIZE) == SIZE);
  int* mapped = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
  HIP(hipMemcpy(mapped, b.device, SIZE, DOWN));
  EXPECT(pwrite(file, memset(b.back, 0, SIZE), SIZE, 0) == SIZE);
  EXPECT(memcmp(mapped, b.host, SIZE) == 0);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {
      SCENARIO(strided_copy), SCENARIO(stream_write), SCENARIO(wrong_kind), SCENARIO(from_managed), SCENARIO(copy_3d),
      SCENARIO(unbounded_from_the_neighbour), SCENARIO(peer_kernel), SCENARIO(peer_copy), SCENARIO(destroyed_stream),
      SCENARIO(another_thread), SCENARIO(built_graph), SCENARIO(table_changes), SCENARIO(table_changed_on_the_device),
      SCENARIO(found_by_dlsym), SCENARIO(found_by_dlvsym), SCENARIO(found_by_rtld_next), SCENARIO(found_by_proc_address),
      SCENARIO(write_still_to_come), SCENARIO(upload_still_to_come), SCENARIO(skipped_copies_wait),
      SCENARIO(skipped_copies_keep_order), SCENARIO(callback_changes_the_source), SCENARIO(kernel_changes_the_source),
      SCENARIO(host_holds_the_stream_up), SCENARIO(source_changed_too_early), SCENARIO(capture),
      SCENARIO(kernel_writes_a_variable), SCENARIO(address_is_reused), SCENARIO(reset), SCENARIO(errors), SCENARIO(fault),
      SCENARIO(checked_atomic), SCENARIO(pooled_blocks_look_freed), SCENARIO(pooled_free_waits), SCENARIO(pool_gives_way),
      SCENARIO(download_is_overtaken), SCENARIO(earlier_work_changes_the_source), SCENARIO(device_is_still_being_read),
      SCENARIO(peer_copy_orders_two_devices), SCENARIO(fill_3d), SCENARIO(table_changes_after_the_launch),
      SCENARIO(cpu_store), SCENARIO(read_into_device), SCENARIO(exported), SCENARIO(beside_a_waiting_kernel),
      SCENARIO(download_into_a_private_mapping), SCENARIO(behind_a_null_event), SCENARIO(capture_begins_meanwhile),
      SCENARIO(hopeless_allocation_does_not_wait), SCENARIO(room_is_made_on_one_device),
      SCENARIO(room_is_made_for_the_pool_of_another_device),
  };
  return run_scenario(scenarios, COUNT(scenarios), argc, argv);
}
