// Devices, launches, streams, events and graphs as ROCm 6 has them. Nothing here depends on the simulator.
#include <hip/hip_ext.h>

#include <atomic>
#include <future>
#include <thread>

#include "check.h"

struct Wide { char tag; double weight; int* out; };
__global__ void mixed(char small, Wide wide, short last) { *wide.out = small + wide.tag + int(wide.weight) + last; }
__global__ void __launch_bounds__(64) bounded() {}
__global__ void reverse(int* values) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

void devices() {
  int count, value;
  hipDeviceProp_t properties;
  OK(hipGetDeviceCount(&count));
  SAME(hipSetDevice(count), hipErrorInvalidDevice);
  SAME(hipSetDevice(-1), hipErrorInvalidDevice);
  SAME(hipGetDeviceProperties(&properties, count), hipErrorInvalidDevice);
  OK(hipGetDeviceProperties(&properties, 0));
  SAME(std::strncmp(properties.gcnArchName, "gfx", 3), 0);
  SAME(properties.maxThreadsPerBlock, 1024);
  SAME(properties.sharedMemPerBlock, 65536);
  OK(hipDeviceGetAttribute(&value, hipDeviceAttributeWarpSize, 0));
  SAME(value, properties.gcnArchName[3] == '9' ? 64 : 32);
  SAME(hipDeviceGetAttribute(&value, hipDeviceAttribute_t(5000), 0), hipErrorInvalidValue);
  OK(hipDeviceCanAccessPeer(&value, 0, 0));
  SAME(value, 0);
  SAME(hipDeviceEnablePeerAccess(0, 0), hipErrorInvalidDevice);
  size_t limit;
  OK(hipDeviceGetLimit(&limit, hipLimitStackSize));
  SAME(limit, 1024);
  device_int(1);
  OK(hipDeviceReset());
  int* after = device_int(1);
  add<<<1, 1>>>(after, 1);
  SAME(fetch(after), 2);
}

void last_error() {
  int device;
  SAME(hipSetDevice(-1), hipErrorInvalidDevice);
  SAME(std::strcmp(hipGetErrorString(hipPeekAtLastError()), "invalid device ordinal"), 0);
  SAME(hipGetLastError(), hipErrorInvalidDevice);
  SAME(hipGetLastError(), hipSuccess);
  SAME(hipSetDevice(-1), hipErrorInvalidDevice);
  std::thread([] { SAME(hipGetLastError(), hipSuccess); }).join();
  OK(hipGetDevice(&device));
  SAME(hipGetLastError(), hipSuccess);
}

hipError_t launch_with(dim3 grid, dim3 block, size_t shared = 0) {
  return hipLaunchKernel((const void*)bounded, grid, block, nullptr, shared, 0);
}

void launch_errors() {
  OK(launch_with(1, 64));
  SAME(launch_with(0, 64), hipErrorInvalidConfiguration);
  SAME(launch_with(1, 0), hipErrorInvalidConfiguration);
  SAME(launch_with(1, 2048), hipErrorInvalidValue);
  SAME(launch_with(1 << 30, 64), hipErrorInvalidConfiguration);
  SAME(launch_with(1, 128), hipErrorLaunchFailure);
  SAME(launch_with(1, 64, 1 << 20), hipErrorInvalidValue);
  SAME(hipLaunchKernel(nullptr, 1, 1, nullptr, 0, 0), hipErrorInvalidDeviceFunction);
  SAME(hipLaunchKernel((const void*)add, 1, 1, nullptr, 0, 0), hipErrorInvalidValue);
  hipFunction_t function;
  OK(hipGetFuncBySymbol(&function, (const void*)bounded));
  SAME(hipModuleLaunchKernel(function, 0, 1, 1, 1, 1, 1, 0, 0, nullptr, nullptr), hipErrorInvalidConfiguration);
  SAME(hipModuleLaunchKernel(function, 1, 1, 1, 2048, 1, 1, 0, 0, nullptr, nullptr), hipErrorInvalidValue);
  SAME(hipModuleLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, nullptr), hipErrorInvalidHandle);
  hipModule_t module;
  SAME(hipModuleLoad(&module, "/no/such/file"), hipErrorFileNotFound);
  SAME(hipModuleLoadData(&module, nullptr), hipErrorInvalidValue);
  static const char text[256] = "no code here";
  SAME(hipModuleLoadData(&module, text), hipErrorInvalidImage);
  OK(hipDeviceSynchronize());
}

void launch_forms() {
  int *out = device_int(0), amount = 10;
  mixed<<<1, 1>>>(1, {2, 30.0, out}, 400);
  SAME(fetch(out), 433);
  add<<<1, 1>>>(out, (add<<<1, 1>>>(out, 1), 2));
  SAME(fetch(out), 436);

  hipFunction_t function;
  OK(hipGetFuncBySymbol(&function, (const void*)add));
  void* parameters[] = {&out, &amount};
  struct { int* values; int amount; } packed = {out, 100};
  size_t size = sizeof packed;
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  hipEvent_t start = new_event(), stop = new_event();
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, parameters, nullptr));
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra));
  SAME(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, parameters, extra), hipErrorInvalidValue);
  SAME(hipExtModuleLaunchKernel(function, 100, 1, 1, 64, 1, 1, 0, 0, parameters, nullptr), hipErrorInvalidValue);
  OK(hipExtModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, 0, parameters, nullptr, start, stop));
  OK(hipEventSynchronize(stop));
  SAME(fetch(out), 556);

  std::vector<int> values = {1, 2, 3};
  int* device = device_array<int>(3);
  upload(device, values);
  reverse<<<1, 3, 12>>>(device);
  SAME(fetch(device), 3);

  hipFuncAttributes attributes;
  int blocks, grid, block;
  OK(hipFuncGetAttributes(&attributes, (const void*)bounded));
  SAME(attributes.maxThreadsPerBlock, 64);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 256, 32768));
  SAME(blocks, 2);
  OK(hipOccupancyMaxPotentialBlockSize(&grid, &block, add, 0, 512));
  SAME(block, 512);
}

void implicit_order() {
  int* value = device_int(1);
  hipStream_t first = new_stream(), second = new_stream();
  add<<<1, 1, 0, first>>>(value, 1);
  scale<<<1, 1>>>(value, 3);
  add<<<1, 1, 0, second>>>(value, 1);
  scale<<<1, 1, 0, hipStreamLegacy>>>(value, 5);
  add<<<1, 1, 0, hipStreamPerThread>>>(value, 1);
  SAME(fetch(value), 36);

  int* seen = pinned_int(0);
  add<<<1, 1, 0, first>>>(seen, 1);
  OK(hipStreamSynchronize(0));
  SAME(*seen, 1);
  add<<<1, 1, 0, second>>>(seen, 1);
  OK(hipStreamDestroy(second));
  SAME(*seen, 2);
  add<<<1, 1, 0, new_stream(hipStreamNonBlocking)>>>(seen, 1);
  OK(hipFree(value));
  SAME(*seen, 3);
}

void stream_errors() {
  hipStream_t stream;
  unsigned flags;
  int least, greatest, priority;
  SAME(hipStreamCreateWithFlags(&stream, 2), hipErrorInvalidValue);
  SAME(hipStreamDestroy(0), hipErrorInvalidHandle);
  SAME(hipStreamDestroy(hipStreamPerThread), hipErrorInvalidHandle);
  OK(hipDeviceGetStreamPriorityRange(&least, &greatest));
  OK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, greatest - 5));
  OK(hipStreamGetPriority(stream, &priority));
  SAME(priority, greatest);
  OK(hipStreamGetFlags(stream, &flags));
  SAME(flags, hipStreamNonBlocking);
  SAME(hipStreamAddCallback(stream, nullptr, nullptr, 0), hipErrorInvalidValue);
  OK(hipStreamDestroy(stream));
  SAME(hipStreamSynchronize(stream), hipErrorContextIsDestroyed);
}

void events() {
  int* value = pinned_int(1);
  hipStream_t first = new_stream(hipStreamNonBlocking), second = new_stream(hipStreamNonBlocking);
  hipEvent_t start = new_event(), stop = new_event(), untimed = new_event(hipEventDisableTiming), unused;
  float milliseconds = -1;
  OK(hipEventQuery(start));
  OK(hipEventSynchronize(start));
  SAME(hipEventElapsedTime(&milliseconds, start, stop), hipErrorInvalidHandle);
  SAME(hipEventCreateWithFlags(&unused, hipEventInterprocess), hipErrorInvalidValue);
  SAME(hipEventRecord(nullptr, 0), hipErrorInvalidHandle);
  OK(hipEventRecord(start, first));
  add<<<1, 1, 0, first>>>(value, 1);
  OK(hipEventRecord(untimed, first));
  OK(hipStreamWaitEvent(second, untimed, 0));
  scale<<<1, 1, 0, second>>>(value, 3);
  OK(hipEventRecord(stop, second));
  while (hipEventQuery(stop) == hipErrorNotReady) {}
  SAME(*value, 6);
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  EXPECT(milliseconds > 0);
  SAME(hipEventElapsedTime(&milliseconds, start, untimed), hipErrorInvalidHandle);
  OK(hipEventDestroy(untimed));
}

// The host learns of the work's end without ever waiting in HIP.
void silent_host() {
  int* value = pinned_int(0);
  hipStream_t stream = new_stream();
  std::promise<int> called;
  add<<<1, 1, 0, stream>>>(value, 7);
  OK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t status, void* promise) {
    static_cast<std::promise<int>*>(promise)->set_value(status);
  }, &called, 0));
  SAME(called.get_future().get(), hipSuccess);
  SAME(*value, 7);
  add<<<1, 1, 0, stream>>>(value, 1);
  while (__atomic_load_n(value, __ATOMIC_ACQUIRE) != 8) std::this_thread::yield();
  OK(hipStreamSynchronize(stream));
}

void held_stream() {
  static std::atomic<bool> open{false};
  int* value = pinned_int(0);
  hipStream_t stream = new_stream(hipStreamNonBlocking);
  OK(hipLaunchHostFunc(stream, [](void*) { while (!open) std::this_thread::yield(); }, nullptr));
  add<<<1, 1, 0, stream>>>(value, 1);
  SAME(hipStreamQuery(stream), hipErrorNotReady);
  SAME(hipGetLastError(), hipErrorNotReady);
  OK(hipStreamQuery(0));
  open = true;
  while (hipStreamQuery(stream) == hipErrorNotReady) {}
  SAME(*value, 1);
}

void threads() {
  std::vector<std::thread> workers;
  for (int id = 0; id < 4; id++) workers.emplace_back([id] {
    int* value = device_int(id);
    for (int step = 0; step < 10; step++) add<<<1, 1, 0, hipStreamPerThread>>>(value, 1);
    SAME(fetch(value), id + 10);
    OK(hipFree(value));
  });
  for (auto& worker : workers) worker.join();
}

void captured_fork_and_join() {
  int *value = device_int(0), *host = pinned_int(2);
  hipStream_t origin = new_stream(), side = new_stream();
  hipEvent_t forked = new_event(), joined = new_event();
  hipStreamCaptureStatus status;
  hipGraph_t graph;
  hipGraphExec_t replay;
  OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  OK(hipMemcpyAsync(value, host, 4, hipMemcpyHostToDevice, origin));
  OK(hipEventRecord(forked, origin));
  OK(hipStreamWaitEvent(side, forked, 0));
  OK(hipStreamIsCapturing(side, &status));
  SAME(status, hipStreamCaptureStatusActive);
  scale<<<1, 1, 0, side>>>(value, 3);
  OK(hipEventRecord(joined, side));
  SAME(hipStreamEndCapture(side, &graph), hipErrorStreamCaptureUnmatched);
  OK(hipStreamWaitEvent(origin, joined, 0));
  OK(hipMemcpyAsync(host, value, 4, hipMemcpyDeviceToHost, origin));
  OK(hipLaunchHostFunc(origin, [](void* host) { ++*static_cast<int*>(host); }, host));
  OK(hipStreamEndCapture(origin, &graph));
  size_t nodes = 0;
  OK(hipGraphGetNodes(graph, nullptr, &nodes));
  SAME(nodes, 4);
  OK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
  OK(hipGraphDestroy(graph));
  OK(hipDeviceSynchronize());
  SAME(*host, 2);
  for (int round = 0; round < 2; round++) OK(hipGraphLaunch(replay, side));
  OK(hipStreamSynchronize(side));
  SAME(*host, 22);
  OK(hipGraphExecDestroy(replay));
}

// Checks the code of a call made during a capture, and how the capture then ends.
#define IN_CAPTURE(call, code, ending)                              \
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));    \
  SAME(call, code);                                                 \
  SAME(hipStreamEndCapture(stream, &graph), ending);                \
  stream = new_stream();

void capture_errors() {
  int *value = device_int(0), host = 0;
  hipStream_t stream = new_stream();
  hipGraph_t graph;
  SAME(hipStreamBeginCapture(0, hipStreamCaptureModeGlobal), hipErrorStreamCaptureUnsupported);
  SAME(hipStreamEndCapture(stream, &graph), hipErrorIllegalState);
  const auto spoilt = hipErrorStreamCaptureInvalidated, unsupported = hipErrorStreamCaptureUnsupported;
  IN_CAPTURE(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal), hipErrorIllegalState, hipSuccess);
  IN_CAPTURE(hipMemcpy(value, &host, 4, hipMemcpyDefault), hipErrorStreamCaptureImplicit, spoilt);
  IN_CAPTURE(hipMemset(value, 0, 4), hipErrorStreamCaptureImplicit, spoilt);
  IN_CAPTURE(hipStreamSynchronize(stream), unsupported, spoilt);
  IN_CAPTURE(hipStreamQuery(stream), unsupported, spoilt);
  IN_CAPTURE(hipDeviceSynchronize(), unsupported, spoilt);
  IN_CAPTURE(hipMalloc(&value, 4), unsupported, spoilt);
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  OK(hipMalloc(&value, 4));
  OK(hipStreamEndCapture(stream, &graph));
}

void explicit_graph() {
  int *value = device_int(0), *host = pinned_int(0), amount = 5;
  void* arguments[] = {&value, &amount};
  hipGraph_t graph;
  hipGraphExec_t replay;
  hipGraphNode_t down, kernel, clear;
  hipKernelNodeParams launch = {dim3(1), nullptr, (void*)add, dim3(1), arguments, 0}, read;
  hipMemsetParams fill = {value, 4, 1, 0, 100, 1};
  OK(hipGraphCreate(&graph, 0));
  OK(hipGraphAddMemsetNode(&clear, graph, nullptr, 0, &fill));
  OK(hipGraphAddKernelNode(&kernel, graph, &clear, 1, &launch));
  OK(hipGraphAddMemcpyNode1D(&down, graph, nullptr, 0, host, value, 4, hipMemcpyDeviceToHost));
  OK(hipGraphAddDependencies(graph, &kernel, &down, 1));
  SAME(hipGraphAddDependencies(graph, &kernel, &down, 1), hipErrorInvalidValue);
  OK(hipGraphKernelNodeGetParams(kernel, &read));
  SAME(*(int*)read.kernelParams[1], 5);
  OK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
  auto result = [&] {
    OK(hipGraphLaunch(replay, 0));
    OK(hipStreamSynchronize(0));
    return *host;
  };
  amount = 6;
  SAME(result(), 105);
  OK(hipGraphExecKernelNodeSetParams(replay, kernel, &launch));
  SAME(result(), 106);

  hipGraphNode_t culprit;
  hipGraphExecUpdateResult verdict;
  launch.func = (void*)scale;
  OK(hipGraphKernelNodeSetParams(kernel, &launch));
  SAME(result(), 106);
  OK(hipGraphExecUpdate(replay, graph, &culprit, &verdict));
  SAME(result(), 600);
  OK(hipGraphDestroyNode(clear));
  SAME(hipGraphExecUpdate(replay, graph, &culprit, &verdict), hipErrorGraphExecUpdateFailure);
  SAME(verdict, hipGraphExecUpdateErrorTopologyChanged);
}

void proc_address() {
  hipError_t (*count_devices)(int*);
  hipDriverProcAddressQueryResult found;
  int count = 0;
  OK(hipGetProcAddress("hipGetDeviceCount", (void**)&count_devices, 600, 0, &found));
  SAME(found, HIP_GET_PROC_ADDRESS_SUCCESS);
  OK(count_devices(&count));
  EXPECT(count > 0);
  SAME(hipGetProcAddress("hipNoSuchThing", (void**)&count_devices, 600, 0, &found), hipErrorInvalidValue);
  SAME(found, HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

int main(int argc, char** argv) {
  return run_checks({CASE(devices), CASE(last_error), CASE(launch_errors), CASE(launch_forms), CASE(implicit_order),
                     CASE(stream_errors), CASE(events), CASE(silent_host), CASE(held_stream), CASE(threads),
                     CASE(captured_fork_and_join), CASE(capture_errors), CASE(explicit_graph), CASE(proc_address)},
                    argc, argv);
}
