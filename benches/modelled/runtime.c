// A libamdhip64 whose device is a model, while the host's time is real.
//
// Work is carried out at once, with the clock stopped, and is then given its modelled time. The library replaces
// clock_gettime, so that the program and hipskip both see that clock. The device does one thing at a time, in the order
// of submission. Each function takes only the leading arguments that it needs.
//
//   MODELLED_LINK   the link's speed in GB/s; 25 by default
//   MODELLED_DRY    if set, copies and fills move nothing, which changes no modelled time
#define _GNU_SOURCE
#include "runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

// In nanoseconds: a call that queues work, waits or allocates; asking whether work is over; any other question.
enum { CALL = 8000, QUERY = 1000, LOOK_UP = 100 };
static const double DEVICE_BYTES_PER_NS = 1000;
static const size_t DEVICE_MEMORY = (size_t)64 << 30;

enum { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_FOUND = 500, NOT_READY = 600 };
enum { PAGE = 4096, MOST_ALLOCATIONS = 4096, MOST_KERNELS = 64 };

typedef struct { unsigned x, y, z; } dim3;

uint64_t modelled_copied_bytes, modelled_remote_bytes;
static double link_bytes_per_ns = 25;
static bool is_dry;

static void fail(const char* problem) {
  fprintf(stderr, "modelled runtime: %s\n", problem);
  abort();
}

// The clock

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int pauses;
static int64_t paused_at;
// Modelled time less real time.
static _Atomic int64_t clock_offset;
static int64_t device_free_at;

static int real_clock(clockid_t clock, struct timespec* time) {
  static int (*next)(clockid_t, struct timespec*);
  if (!next) next = dlsym(RTLD_NEXT, "clock_gettime");
  return next(clock, time);
}

static int64_t real_ns(void) {
  struct timespec time;
  real_clock(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

int clock_gettime(clockid_t clock, struct timespec* time) {
  if (clock != CLOCK_MONOTONIC) return real_clock(clock, time);
  int64_t now = real_ns() + clock_offset;
  *time = (struct timespec){now / 1000000000, now % 1000000000};
  return 0;
}

double modelled_now(void) { return (real_ns() + clock_offset) / 1e9; }

void modelled_pause(void) {
  int64_t now = real_ns();
  pthread_mutex_lock(&lock);
  if (pauses++ == 0) paused_at = now;
}

void modelled_resume(void) {
  if (--pauses == 0) clock_offset -= real_ns() - paused_at;
  pthread_mutex_unlock(&lock);
}

static void enter(int64_t cost) {
  modelled_pause();
  clock_offset += cost;
}

static int leave(int status) {
  modelled_resume();
  return status;
}

// For a call that has no work to stop the clock for.
static int charge(int64_t cost) {
  clock_offset += cost;
  return SUCCESS;
}

// The time while the clock is stopped.
static int64_t now(void) { return paused_at + clock_offset; }

static void wait_until(int64_t time) {
  if (time > now()) clock_offset += time - now();
}

static void occupy_device(double duration) {
  if (device_free_at < now()) device_free_at = now();
  device_free_at += duration;
}

// Memory

typedef enum { UNREGISTERED = 0, HOST = 1, DEVICE = 2, MANAGED = 3 } MemoryType;

typedef struct {
  char* address;
  // Where the bytes are. For device memory that is apart from `address`, over which the program may map anything.
  char* bytes;
  size_t size;
  MemoryType type;
} Allocation;

static Allocation allocations[MOST_ALLOCATIONS];
static size_t allocation_count;
// The bytes of the last device allocation that was freed, which save the next one of its size the page faults.
static Allocation spare;

static Allocation* find(const void* address) {
  for (Allocation* allocation = allocations; allocation < allocations + allocation_count; allocation++) {
    if ((size_t)((const char*)address - allocation->address) < allocation->size) return allocation;
  }
  return NULL;
}

static bool is_on_device(const void* address) {
  Allocation* allocation = find(address);
  return allocation && allocation->type == DEVICE;
}

void* modelled_peek(const void* address) {
  Allocation* allocation = find(address);
  return allocation ? allocation->bytes + ((const char*)address - allocation->address) : (void*)address;
}

static char* map(size_t size, int flags) {
  char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
  if (memory == MAP_FAILED) fail("out of memory");
  return memory;
}

static char* device_bytes(size_t size) {
  if (spare.size != size) return map(size, 0);
  spare.size = 0;
  for (size_t offset = 0; offset < size && !is_dry; offset += PAGE) spare.bytes[offset] ^= 0xa5;
  return spare.bytes;
}

static void add(Allocation allocation) {
  if (allocation_count == MOST_ALLOCATIONS) fail("too many allocations");
  allocations[allocation_count++] = allocation;
}

static int allocate(char** address, size_t size, MemoryType type) {
  enter(CALL);
  if (size > DEVICE_MEMORY) return leave(OUT_OF_MEMORY);
  *address = size ? map(size, type == HOST ? MAP_POPULATE : 0) : NULL;
  if (size) add((Allocation){*address, type == DEVICE ? device_bytes(size) : *address, size, type});
  return leave(SUCCESS);
}

static int release(void* address, bool unmap) {
  enter(CALL);
  wait_until(device_free_at);
  Allocation* allocation = find(address);
  if (!allocation) return leave(address ? INVALID_VALUE : SUCCESS);
  if (unmap) munmap(allocation->address, allocation->size);
  if (allocation->type == DEVICE) {
    if (spare.size) munmap(spare.bytes, spare.size);
    spare = *allocation;
  }
  *allocation = allocations[--allocation_count];
  return leave(SUCCESS);
}

int hipMalloc(char** address, size_t size) { return allocate(address, size, DEVICE); }
int hipHostMalloc(char** address, size_t size) { return allocate(address, size, HOST); }
int hipMallocManaged(char** address, size_t size) { return allocate(address, size, MANAGED); }
int hipFree(void* address) { return release(address, true); }
int hipHostFree(void* address) { return release(address, true); }
int hipHostUnregister(void* address) { return release(address, false); }

int hipHostRegister(char* address, size_t size) {
  enter(CALL);
  add((Allocation){address, address, size, HOST});
  return leave(SUCCESS);
}

int hipHostGetDevicePointer(void** on_device, void* on_host) {
  *on_device = on_host;
  return charge(LOOK_UP);
}

typedef struct {
  MemoryType type;
  int device;
  void *device_pointer, *host_pointer;
  int is_managed;
  unsigned flags;
} Attributes;

int hipPointerGetAttributes(Attributes* attributes, void* address) {
  enter(LOOK_UP);
  Allocation* allocation = find(address);
  MemoryType type = allocation ? allocation->type : UNREGISTERED;
  *attributes = (Attributes){type, 0, allocation ? address : NULL, type == DEVICE ? NULL : address, type == MANAGED, 0};
  return leave(SUCCESS);
}

int hipMemGetAddressRange(char** base, size_t* size, void* address) {
  enter(LOOK_UP);
  Allocation* allocation = find(address);
  if (!allocation) return leave(NOT_FOUND);
  *base = allocation->address;
  *size = allocation->size;
  return leave(SUCCESS);
}

int hipMemGetInfo(size_t* available, size_t* total) {
  *available = *total = DEVICE_MEMORY;
  return charge(LOOK_UP);
}

// Copies

static int copy(char* to, size_t to_pitch, const char* from, size_t from_pitch, size_t width, size_t rows, bool blocking) {
  enter(CALL);
  char* target = modelled_peek(to);
  const char* source = modelled_peek(from);
  for (size_t row = 0; row < rows && !is_dry; row++) memmove(target + row * to_pitch, source + row * from_pitch, width);
  bool crosses = !is_on_device(to) || !is_on_device(from);
  if (crosses) modelled_copied_bytes += width * rows;
  occupy_device(width * rows / (crosses ? link_bytes_per_ns : DEVICE_BYTES_PER_NS));
  bool is_pageable = !find(to) || !find(from);
  if (is_pageable || (blocking && crosses)) wait_until(device_free_at);
  return leave(SUCCESS);
}

int hipMemcpy(void* to, const void* from, size_t size) { return copy(to, 0, from, 0, size, 1, true); }
int hipMemcpyWithStream(void* to, const void* from, size_t size) { return copy(to, 0, from, 0, size, 1, true); }
int hipMemcpyAsync(void* to, const void* from, size_t size) { return copy(to, 0, from, 0, size, 1, false); }

int hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t rows) {
  return copy(to, to_pitch, from, from_pitch, width, rows, false);
}

static int fill(void* address, int value, size_t size) {
  enter(CALL);
  if (!is_dry) memset(modelled_peek(address), value, size);
  occupy_device(size / (is_on_device(address) ? DEVICE_BYTES_PER_NS : link_bytes_per_ns));
  return leave(SUCCESS);
}

int hipMemset(void* address, int value, size_t size) { return fill(address, value, size); }
int hipMemsetAsync(void* address, int value, size_t size) { return fill(address, value, size); }

// Kernels

typedef struct {
  const char *name, *sizes;
  NativeKernel* body;
  // The address by which the program launches it.
  const void* stub;
} Kernel;

static Kernel kernels[MOST_KERNELS];
static size_t kernel_count;
// What the running kernel has been charged. Its two kinds of access overlap.
static double local_ns, remote_ns;

static Kernel* kernel_named(const char* name) {
  for (size_t index = 0; index < kernel_count; index++) {
    if (strcmp(kernels[index].name, name) == 0) return &kernels[index];
  }
  if (kernel_count == MOST_KERNELS) fail("too many kernels");
  kernels[kernel_count].name = strdup(name);
  return &kernels[kernel_count++];
}

void modelled_define(const char* name, const char* sizes, NativeKernel* body) {
  Kernel* kernel = kernel_named(name);
  kernel->sizes = sizes;
  kernel->body = body;
}

void* modelled_pass(const void* address, size_t size) {
  if (!find(address)) fail("a kernel used memory that the device cannot reach");
  if (is_on_device(address)) {
    local_ns += size / DEVICE_BYTES_PER_NS;
  } else {
    remote_ns += size / link_bytes_per_ns;
    modelled_remote_bytes += size;
  }
  return modelled_peek(address);
}

static int launch(const Kernel* kernel, void** arguments, void** extra) {
  if (!kernel || !kernel->body) fail("a kernel has no native body");
  _Alignas(8) char packed[256];
  size_t offset = 0;
  for (size_t index = 0; arguments && kernel->sizes[index]; index++) {
    size_t size = kernel->sizes[index] - '0';
    offset = (offset + size - 1) / size * size;
    memcpy(packed + offset, arguments[index], size);
    offset += size;
  }
  local_ns = remote_ns = 0;
  kernel->body(arguments ? packed : extra[1]);
  occupy_device(local_ns > remote_ns ? local_ns : remote_ns);
  return SUCCESS;
}

int hipLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments) {
  enter(CALL);
  const Kernel* kernel = NULL;
  for (size_t index = 0; index < kernel_count; index++) {
    if (kernels[index].stub == stub) kernel = &kernels[index];
  }
  return leave(launch(kernel, arguments, NULL));
}

int hipModuleLaunchKernel(const Kernel* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared, void* stream, void** arguments, void** extra) {
  enter(CALL);
  return leave(launch(kernel, arguments, extra));
}

int hipModuleGetFunction(Kernel** kernel, void* module, const char* name) {
  enter(CALL);
  *kernel = kernel_named(name);
  return leave(SUCCESS);
}

void* __hipRegisterFatBinary(const void* wrapper) { return malloc(1); }
void __hipRegisterFunction(void* binary, const void* stub, const char* name) { kernel_named(name)->stub = stub; }

// hipskip's built-in kernel, as in integration/builtin/digest.hip

enum { BLOCK = 4096, SUMS = 4, KEY_SHIFT = 256, DIFFERENT = 1, EQUAL = 2 };
typedef uint64_t __attribute__((aligned(1))) Pair;
typedef struct { uint32_t parts[SUMS]; } Digest;
typedef struct { uint64_t pairs[(BLOCK + (SUMS - 1) * KEY_SHIFT) / 8], multipliers[SUMS]; } Key;

static Digest digest_of(const char* block, const Key* key) {
  const Pair* pairs = (const Pair*)block;
  uint64_t sums[SUMS] = {0};
  for (size_t index = 0; index < BLOCK / 8; index++) {
    for (size_t sum = 0; sum < SUMS; sum++) {
      uint64_t keys = key->pairs[index + sum * KEY_SHIFT / 8];
      sums[sum] += (uint64_t)(uint32_t)(pairs[index] + keys) * (uint32_t)((pairs[index] >> 32) + (keys >> 32));
    }
  }
  Digest digest;
  for (size_t sum = 0; sum < SUMS; sum++) digest.parts[sum] = sums[sum] * key->multipliers[sum] >> 32;
  return digest;
}

static void compare(const void* packed) {
  const struct { char* bytes; uint64_t size, pitch; void *key, *expected, *kept; uint8_t* verdicts; }* arguments = packed;
  size_t blocks = (arguments->size + arguments->pitch - 1) / arguments->pitch;
  const Key* key = modelled_pass(arguments->key, sizeof(Key));
  const Digest* expected = modelled_pass(arguments->expected, blocks * sizeof(Digest));
  if (arguments->kept) memcpy(modelled_pass(arguments->kept, blocks * sizeof(Digest)), expected, blocks * sizeof(Digest));
  for (size_t index = 0; index < blocks; index++) {
    size_t start = index * arguments->pitch;
    size_t size = arguments->size - start < BLOCK ? arguments->size - start : BLOCK;
    const char* block = modelled_pass(arguments->bytes + start, size);
    char padded[BLOCK];
    if (size < BLOCK) block = memcpy(memset(padded, 0, BLOCK), block, size);
    Digest found = digest_of(block, key);
    bool differs = memcmp(&found, &expected[index], sizeof found) != 0;
    if (differs || index == 0) *(uint8_t*)modelled_pass(arguments->verdicts + index, 1) = differs ? DIFFERENT : EQUAL;
  }
}

// Streams and events. An event is the time at which it is over.

static int create(int64_t** handle) {
  enter(CALL);
  *handle = calloc(1, sizeof **handle);
  return leave(SUCCESS);
}

static int wait_for(const int64_t* time) {
  enter(CALL);
  wait_until(*time);
  return leave(SUCCESS);
}

static int query(const int64_t* time) {
  enter(QUERY);
  return leave(now() < *time ? NOT_READY : SUCCESS);
}

int hipStreamCreate(int64_t** stream) { return create(stream); }
int hipStreamCreateWithFlags(int64_t** stream) { return create(stream); }
int hipEventCreate(int64_t** event) { return create(event); }
int hipEventCreateWithFlags(int64_t** event) { return create(event); }
int hipModuleLoadData(int64_t** module) { return create(module); }
int hipDeviceSynchronize(void) { return wait_for(&device_free_at); }
int hipStreamSynchronize(void) { return wait_for(&device_free_at); }
int hipEventSynchronize(const int64_t* event) { return wait_for(event); }
int hipStreamQuery(void) { return query(&device_free_at); }
int hipEventQuery(const int64_t* event) { return query(event); }
int hipEventElapsedTime(void) { return 1; }

int hipEventRecord(int64_t* event) {
  enter(CALL);
  *event = device_free_at;
  return leave(SUCCESS);
}

// The rest

int hipGetDeviceProperties(char* properties) {
  enum { SIZE = 792, TOTAL_MEMORY = 256, ARCHITECTURE = 396 };
  memset(properties, 0, SIZE);
  strcpy(properties, "modelled device");
  memcpy(properties + TOTAL_MEMORY, &DEVICE_MEMORY, sizeof DEVICE_MEMORY);
  strcpy(properties + ARCHITECTURE, "gfx942:sramecc+:xnack-");
  return charge(LOOK_UP);
}

int hipStreamIsCapturing(void* stream, int* status) {
  *status = 0;
  return charge(LOOK_UP);
}

#define GIVES(name, value) int name(int* answer) { return *answer = value, charge(LOOK_UP); }
#define ANSWERS(name, status) int name(void) { return charge(LOOK_UP), status; }
#define TAKES_A_CALL(name) int name(void) { return charge(CALL); }

GIVES(hipRuntimeGetVersion, 60400000)
GIVES(hipGetDeviceCount, 1)
GIVES(hipGetDevice, 0)
GIVES(hipDeviceGetAttribute, 0)
ANSWERS(hipSetDevice, SUCCESS)
ANSWERS(hipGetLastError, SUCCESS)
ANSWERS(hipPeekAtLastError, SUCCESS)
ANSWERS(hipGetStreamDeviceId, 0)
ANSWERS(hipModuleGetGlobal, NOT_FOUND)
ANSWERS(hipMemRangeGetAttribute, INVALID_VALUE)
ANSWERS(__hipRegisterVar, SUCCESS)
ANSWERS(__hipUnregisterFatBinary, SUCCESS)
TAKES_A_CALL(hipStreamWaitEvent)
TAKES_A_CALL(hipStreamDestroy)
TAKES_A_CALL(hipEventDestroy)
TAKES_A_CALL(hipModuleUnload)

__attribute__((constructor)) static void start(void) {
  const char* link = getenv("MODELLED_LINK");
  if (link) link_bytes_per_ns = atof(link);
  if (!(link_bytes_per_ns > 0)) fail("MODELLED_LINK is not a speed");
  is_dry = getenv("MODELLED_DRY");
  modelled_define("hipskip_compare", "8888888", compare);
}
