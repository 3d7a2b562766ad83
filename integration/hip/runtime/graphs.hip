// What ROCm 6 says about graphs and captures, and what it refuses. Nothing here depends on the simulator.
#include "check.h"

hipGraph_t new_graph() {
  hipGraph_t graph;
  HIP(hipGraphCreate(&graph, 0));
  return graph;
}

hipGraphExec_t instantiate(hipGraph_t graph) {
  hipGraphExec_t instance;
  HIP(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
  return instance;
}

template <typename Body> hipGraph_t captured(hipStream_t stream, Body body) {
  hipGraph_t graph;
  HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  body();
  HIP(hipStreamEndCapture(stream, &graph));
  return graph;
}

std::vector<hipGraphNode_t> nodes_of(hipGraph_t graph) {
  std::vector<hipGraphNode_t> nodes(16);
  size_t count = nodes.size();
  HIP(hipGraphGetNodes(graph, nodes.data(), &count));
  nodes.resize(count);
  return nodes;
}

hipGraphNode_t empty_node(hipGraph_t graph, std::vector<hipGraphNode_t> after) {
  hipGraphNode_t node;
  HIP(hipGraphAddEmptyNode(&node, graph, after.data(), after.size()));
  return node;
}

void nodes_are_listed_breadth_first() {
  hipGraph_t graph = new_graph(), copy, second_copy;
  hipGraphNode_t first = empty_node(graph, {}), follower = empty_node(graph, {first}), root = empty_node(graph, {}), found;
  EXPECT((nodes_of(graph) == std::vector{first, root, follower}));
  OK(hipGraphClone(&copy, graph));
  OK(hipGraphClone(&second_copy, copy));
  OK(hipGraphNodeFindInClone(&found, follower, second_copy));
  SAME(found, nodes_of(second_copy)[2]);
  SAME(hipGraphNodeFindInClone(&found, follower, graph), hipErrorInvalidValue);
  SAME(hipGraphNodeSetEnabled(instantiate(graph), root, 0), hipErrorInvalidValue);
  size_t count;
  OK(hipGraphAddDependencies(graph, &follower, &first, 1));
  SAME(hipGraphGetNodes(graph, nullptr, &count), hipErrorInvalidValue);
}

void captured_parameters() {
  int *device = device_array<int>(1024), *host;
  OK(hipHostMalloc(&host, 256));
  hipStream_t stream = new_stream();
  auto nodes = nodes_of(captured(stream, [&] {
    OK(hipMemcpy2DAsync(device, 256, host, 64, 32, 2, hipMemcpyHostToDevice, stream));
    OK(hipMemcpyAsync(device, host, 64, hipMemcpyHostToDevice, stream));
    OK(hipMemset3DAsync({device, 256, 16, 2}, 1, {16, 2, 3}, stream));
    add<<<3, 5, 0, stream>>>(device, 7);
  }));
  hipMemcpy3DParms copy;
  OK(hipGraphMemcpyNodeGetParams(nodes[0], &copy));
  EXPECT(copy.dstPtr.ptr == device && copy.dstPtr.pitch == 256 && copy.extent.height == 2);
  SAME(copy.kind, hipMemcpyHostToDevice);
  OK(hipGraphMemcpyNodeGetParams(nodes[1], &copy));
  EXPECT(copy.dstPtr.ptr != device || copy.extent.width != 64);  // ROCm does not describe a linear copy
  hipMemsetParams fill;
  OK(hipGraphMemsetNodeGetParams(nodes[2], &fill));
  EXPECT(fill.width == 16 && fill.height == 2 && fill.pitch == 256);
  hipKernelNodeParams kernel;
  OK(hipGraphKernelNodeGetParams(nodes[3], &kernel));
  EXPECT(kernel.gridDim.x == 3 && kernel.blockDim.x == 5 && *(int*)kernel.kernelParams[1] == 7);

  hipKernelNodeAttrValue value = {};
  value.cooperative = 1;
  OK(hipGraphKernelNodeSetAttribute(nodes[3], hipKernelNodeAttributeCooperative, &value));
  value = {};
  OK(hipGraphKernelNodeGetAttribute(nodes[3], hipKernelNodeAttributeCooperative, &value));
  SAME(value.cooperative, 1);
  SAME(hipGraphKernelNodeGetAttribute(nodes[3], hipKernelNodeAttributeAccessPolicyWindow, &value), hipErrorInvalidValue);
}

void a_capture_does_not_take_a_graph_launch() {
  int* value = device_int(0);
  hipStream_t stream = new_stream();
  hipGraphExec_t instance = instantiate(captured(stream, [&] { add<<<1, 1, 0, stream>>>(value, 1); }));
  SAME(nodes_of(captured(stream, [&] { OK(hipGraphLaunch(instance, stream)); })).size(), 0);
  SAME(fetch(value), 1);
}

void other_streams_during_a_capture() {
  hipStream_t stream = new_stream(), other = new_stream(hipStreamNonBlocking);
  hipStreamCaptureStatus status;
  hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
  hipGraph_t graph;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  SAME(hipStreamIsCapturing(nullptr, &status), hipErrorStreamCaptureImplicit);
  OK(hipThreadExchangeStreamCaptureMode(&mode));
  OK(hipStreamSynchronize(other));
  OK(hipThreadExchangeStreamCaptureMode(&mode));
  SAME(hipStreamSynchronize(other), hipErrorStreamCaptureUnsupported);
  SAME(hipStreamEndCapture(stream, &graph), hipErrorStreamCaptureInvalidated);
}

void replaced_dependencies_need_no_join() {
  int* value = device_int(0);
  hipStream_t stream = new_stream(), side = new_stream();
  hipEvent_t fork = new_event();
  hipGraph_t graph = captured(stream, [&] {
    add<<<1, 1, 0, stream>>>(value, 1);
    OK(hipEventRecord(fork, stream));
    OK(hipStreamWaitEvent(side, fork, 0));
    OK(hipStreamUpdateCaptureDependencies(stream, nullptr, 0, hipStreamSetCaptureDependencies));
    add<<<1, 1, 0, stream>>>(value, 1);
  });
  size_t roots;
  OK(hipGraphGetRootNodes(graph, nullptr, &roots));
  SAME(roots, 2);
}

void an_instance_keeps_its_kinds_of_copy() {
  int *device = device_int(1), *host = pinned_int(2);
  hipGraph_t up = new_graph(), down = new_graph();
  hipGraphNode_t upload, download, culprit;
  hipGraphExecUpdateResult verdict;
  OK(hipGraphAddMemcpyNode1D(&upload, up, nullptr, 0, device, host, 4, hipMemcpyHostToDevice));
  OK(hipGraphAddMemcpyNode1D(&download, down, nullptr, 0, host, device, 4, hipMemcpyDeviceToHost));
  SAME(hipGraphAddMemcpyNode1D(&culprit, up, nullptr, 0, device, host, 0, hipMemcpyDefault), hipErrorInvalidValue);
  hipGraphExec_t instance = instantiate(up);
  SAME(hipGraphExecMemcpyNodeSetParams1D(instance, upload, host, device, 4, hipMemcpyDeviceToHost), hipErrorInvalidValue);
  SAME(hipGraphExecUpdate(instance, down, &culprit, &verdict), hipErrorGraphExecUpdateFailure);
  EXPECT(culprit == download && verdict == hipGraphExecUpdateErrorParametersChanged);
}

void user_objects() {
  int destroyed = 0;
  hipUserObject_t object;
  hipGraph_t graph = new_graph();
  OK(hipUserObjectCreate(&object, &destroyed, [](void* count) { ++*(int*)count; }, 1, hipUserObjectNoDestructorSync));
  OK(hipGraphRetainUserObject(graph, object, 1, 0));
  SAME(hipUserObjectRelease(object, 0), hipErrorInvalidValue);
  OK(hipUserObjectRelease(object, 1));
  SAME(destroyed, 0);
  OK(hipGraphDestroy(graph));
  SAME(destroyed, 1);
}

uint64_t graph_memory(hipGraphMemAttributeType which) {
  uint64_t bytes;
  HIP(hipDeviceGetGraphMemAttribute(0, which, &bytes));
  return bytes;
}

void allocation_nodes() {
  constexpr size_t BYTES = 4 << 20;
  void* block;
  hipStream_t stream = new_stream();
  hipGraph_t graph = captured(stream, [&] { OK(hipMallocAsync(&block, BYTES, stream)); }), copy;
  hipGraphExec_t instance = instantiate(graph), second;
  SAME(hipGraphClone(&copy, graph), hipErrorNotSupported);
  SAME(hipGraphInstantiate(&second, graph, nullptr, nullptr, 0), hipErrorNotSupported);
  SAME(hipGraphDestroyNode(nodes_of(graph)[0]), hipErrorNotSupported);
  OK(hipGraphLaunch(instance, stream));
  OK(hipStreamSynchronize(stream));
  SAME(graph_memory(hipGraphMemAttrUsedMemCurrent), BYTES);
  SAME(hipGraphLaunch(instance, stream), hipErrorInvalidValue);
  OK(hipFree(block));
  SAME(graph_memory(hipGraphMemAttrUsedMemCurrent), 0);
  SAME(graph_memory(hipGraphMemAttrReservedMemCurrent), BYTES);
  OK(hipDeviceGraphMemTrim(0));
  SAME(graph_memory(hipGraphMemAttrReservedMemCurrent), 0);
}

int main(int argc, char** argv) {
  return run_checks({CASE(nodes_are_listed_breadth_first), CASE(captured_parameters),
                     CASE(a_capture_does_not_take_a_graph_launch), CASE(other_streams_during_a_capture),
                     CASE(an_instance_keeps_its_kinds_of_copy), CASE(user_objects), CASE(allocation_nodes),
                     CASE(replaced_dependencies_need_no_join)},
                    argc, argv);
}
