// What only the simulator promises, and what needs two devices or ends the process.
#include <hip/hip_cooperative_groups.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <thread>

#include "check.h"

__device__ int own = 1;
__global__ void double_own() { own *= 2; }
__global__ void greet(int number) { printf("kernel says %d and %s\n", number, "more"); }
__global__ void insist(int number) { assert(number == 42); }
__global__ void await(int* flag) { while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) == 0) {} }
__device__ __attribute__((noinline)) int descend(int depth) {
  volatile int frame[64];
  frame[depth] = 1;
  return depth ? descend(depth - 1) + frame[depth] : 0;
}
__global__ void recurse(int* value) { *value = descend(*value); }
__global__ void rotate(int* values) {
  int next = values[(blockIdx.x + 1) % gridDim.x];
  cooperative_groups::this_grid().sync();
  values[blockIdx.x] = next;
}

void missing_waits() {
  int *device = device_int(1), *seen = pinned_int(0);
  hipStream_t producer = new_stream(hipStreamNonBlocking), consumer = new_stream();
  add<<<1, 1, 0, producer>>>(device, 1);
  SAME(fetch(device), 1);
  OK(hipMemcpyAsync(seen, device, 4, hipMemcpyDeviceToHost, consumer));
  SAME(*seen, 0);
  OK(hipDeviceSynchronize());
  SAME(*seen, 1);
  SAME(fetch(device), 2);
}

void two_devices() {
  int count, back, *near = device_int(5);
  OK(hipGetDeviceCount(&count));
  SAME(count, 2);
  double_own<<<1, 1>>>();
  add<<<1, 1>>>(near, 1);
  OK(hipSetDevice(1));
  OK(hipMemcpyFromSymbol(&back, HIP_SYMBOL(own), 4));
  SAME(back, 1);
  int* far = device_int(0);
  OK(hipMemcpyPeer(far, 1, near, 0, 4));
  SAME(fetch(far), 6);
  OK(hipDeviceEnablePeerAccess(0, 0));
  SAME(hipDeviceEnablePeerAccess(0, 0), hipErrorPeerAccessAlreadyEnabled);
  add<<<1, 1>>>(near, 1);
  SAME(fetch(near), 7);
  OK(hipDeviceDisablePeerAccess(0));
  SAME(hipDeviceDisablePeerAccess(0), hipErrorPeerAccessNotEnabled);
  add<<<1, 1>>>(near, 1);
  SAME(hipDeviceSynchronize(), hipErrorIllegalAddress);
  OK(hipSetDevice(0));
  SAME(fetch(near), 7);
}

void kernels_that_wait() {
  int *flag = device_int(0), *word = pinned_int(0);
  hipStream_t waiter = new_stream(hipStreamNonBlocking), setter = new_stream(hipStreamNonBlocking);
  await<<<1, 1, 0, waiter>>>(flag);
  OK(hipStreamWaitValue32(setter, word, 3, hipStreamWaitValueEq));
  add<<<1, 1, 0, setter>>>(flag, 1);
  OK(hipStreamWriteValue32(new_stream(hipStreamNonBlocking), word, 3, 0));
  OK(hipStreamSynchronize(waiter));
}

void cooperative() {
  std::vector<int> values = {1, 2, 3, 4};
  int* device = device_array<int>(4);
  void* parameters[] = {&device};
  upload(device, values);
  SAME(hipLaunchCooperativeKernel(rotate, 1 << 20, 1, parameters, 0, 0), hipErrorCooperativeLaunchTooLarge);
  OK(hipLaunchCooperativeKernel(rotate, 4, 1, parameters, 0, 0));
  download(values, device);
  EXPECT((values == std::vector<int>{2, 3, 4, 1}));
}

void graph_memory() {
  int *scratch, *result = pinned_int(0);
  hipStream_t stream = new_stream();
  hipGraph_t graph;
  hipGraphExec_t replay;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipMallocAsync(&scratch, 4, stream));
  OK(hipMemcpyAsync(scratch, result, 4, hipMemcpyDefault, stream));
  add<<<1, 1, 0, stream>>>(scratch, 2);
  OK(hipMemcpyAsync(result, scratch, 4, hipMemcpyDefault, stream));
  OK(hipFreeAsync(scratch, stream));
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
  for (int round = 0; round < 3; round++) OK(hipGraphLaunch(replay, stream));
  OK(hipStreamSynchronize(stream));
  SAME(*result, 6);
}

void forked() {
  int *value = device_array<int>(64 * 64), status;
  OK(hipMemset(value, 0, 64 * 64 * 4));
  add<<<64, 64>>>(value, 1);
  SAME(fetch(value), 1);
  if (fork() == 0) {
    add<<<64, 64>>>(value, 10);
    _exit(fetch(value));
  }
  wait(&status);
  SAME(WEXITSTATUS(status), 11);
  SAME(fetch(value), 1);
}

void printing() {
  std::puts("before");
  greet<<<1, 1>>>(1);
  OK(hipDeviceSynchronize());
  std::puts("after");
  greet<<<1, 1>>>(2);  // nobody waits for this one
}

void failed_assertion() {
  insist<<<1, 1>>>(42);
  OK(hipDeviceSynchronize());
  insist<<<1, 1>>>(41);
  SAME(hipDeviceSynchronize(), hipErrorAssert);
}

void overrun() {
  add<<<1, 11>>>(device_array<int>(10), 1);
  SAME(hipDeviceSynchronize(), hipErrorIllegalAddress);
}

void deep_stack() {
  int* value = device_int(20);
  recurse<<<1, 1>>>(value);
  SAME(fetch(value), 20);
  OK(hipDeviceSetLimit(hipLimitStackSize, 2048));
  recurse<<<1, 1>>>(value);
  SAME(hipDeviceSynchronize(), hipErrorIllegalAddress);
}

void unchecked_call() { hipFreeArray(nullptr); }

void staged_upload() {
  int *device = device_int(0), *done = pinned_int(0), value = 1;
  hipStream_t stream = new_stream();
  add<<<1, 1, 0, stream>>>(done, 1);
  OK(hipMemcpyAsync(device, &value, 4, hipMemcpyHostToDevice, stream));
  value = 2;
  SAME(*done, 0);
  std::vector<int> large(1 << 20);
  OK(hipMemcpyAsync(device_array<int>(1 << 20), large.data(), 4 << 20, hipMemcpyHostToDevice, stream));
  SAME(*done, 1);
  SAME(fetch(device), 1);
}

void callback_thread() {
  std::thread::id seen[2];
  for (auto& id : seen) {
    hipStream_t stream = new_stream();
    OK(hipLaunchHostFunc(stream, [](void* id) { *(std::thread::id*)id = std::this_thread::get_id(); }, &id));
    std::thread([=] { OK(hipStreamSynchronize(stream)); }).join();
  }
  EXPECT(seen[0] == seen[1] && seen[0] != std::thread::id() && seen[0] != std::this_thread::get_id());
}

void advice_by_page() {
  char* pages;
  int read_mostly;
  OK(hipMallocManaged(&pages, 3 * 4096));
  OK(hipMemAdvise(pages + 4000, 100, hipMemAdviseSetReadMostly, 0));
  for (int count : {2, 3}) {
    OK(hipMemRangeGetAttribute(&read_mostly, 4, hipMemRangeAttributeReadMostly, pages, count * 4096));
    SAME(read_mostly, count == 2);
  }
  std::vector<int> accessors(2);
  for (int device : {hipCpuDeviceId, 0}) OK(hipMemAdvise(pages, 1, hipMemAdviseSetAccessedBy, device));
  OK(hipMemRangeGetAttribute(accessors.data(), 8, hipMemRangeAttributeAccessedBy, pages, 1));
  EXPECT((accessors == std::vector<int>{0, hipCpuDeviceId}));
}

void shared_pool() {
  hipMemPool_t pool;
  int* value;
  OK(hipDeviceGetDefaultMemPool(&pool, 0));
  OK(hipMallocAsync(&value, 4, nullptr));
  hipMemAccessDesc access = {{hipMemLocationTypeDevice, 1}, hipMemAccessFlagsProtReadWrite};
  OK(hipMemPoolSetAccess(pool, &access, 1));
  upload(value, {1});

  int amount = 2, *own = device_int(0);
  void *near[] = {&own, &amount}, *far[] = {&value, &amount};
  hipLaunchParams launches[2] = {{(void*)add, 1, 1, near, 0, new_stream()}};
  OK(hipSetDevice(1));
  launches[1] = {(void*)add, 1, 1, far, 0, new_stream()};
  OK(hipExtLaunchMultiKernelMultiDevice(launches, 2, 0));
  SAME(fetch(own), 2);
  SAME(fetch(value), 3);
}

int main(int argc, char** argv) {
  return run_checks({CASE(missing_waits), CASE(two_devices), CASE(kernels_that_wait), CASE(cooperative),
                     CASE(graph_memory), CASE(forked), CASE(printing), CASE(failed_assertion), CASE(overrun),
                     CASE(deep_stack), CASE(unchecked_call), CASE(staged_upload), CASE(callback_thread),
                     CASE(advice_by_page), CASE(shared_pool)},
                    argc, argv);
}
