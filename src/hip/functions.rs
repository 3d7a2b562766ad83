//! Every function of HIP's dispatch tables, in slot order, with its class and signature.

/// Calls the macro `$expand` once, with every function as `[Class] fn name(parameter: Type, ...) -> Type;`. The few that
/// return nothing have no arrow. Where the types are used, `hip::*` and `std::ffi::{c_char, c_void}` must be in scope.
///
/// C enums are `u32` unless they have a type here, and structures that nothing here reads are `c_void`.
macro_rules! functions {
    ($expand:ident) => { $expand! {
        // The compiler's table.
        [Inert] fn __hipPopCallConfiguration(
            grid_dim: *mut Dim3, block_dim: *mut Dim3, shared_mem: *mut usize, stream: *mut Stream
        ) -> Status;
        [Inert] fn __hipPushCallConfiguration(
            grid_dim: Dim3, block_dim: Dim3, shared_mem: usize, stream: Stream
        ) -> Status;
        [Registration] fn __hipRegisterFatBinary(data: *const c_void) -> *mut *mut c_void;
        [Registration] fn __hipRegisterFunction(
            modules: *mut *mut c_void, host_function: *const c_void, device_function: *mut c_char,
            device_name: *const c_char, thread_limit: u32, tid: *mut Dim3, bid: *mut Dim3, block_dim: *mut Dim3,
            grid_dim: *mut Dim3, w_size: *mut i32
        );
        [Registration] fn __hipRegisterManagedVar(
            hip_module: *mut c_void, pointer: *mut *mut c_void, init_value: *mut c_void, name: *const c_char,
            size: usize, align: u32
        );
        [Registration] fn __hipRegisterSurface(
            modules: *mut *mut c_void, var: *mut c_void, host_var: *mut c_char, device_var: *mut c_char, kind: i32,
            ext: i32
        );
        [Registration] fn __hipRegisterTexture(
            modules: *mut *mut c_void, var: *mut c_void, host_var: *mut c_char, device_var: *mut c_char, kind: i32,
            norm: i32, ext: i32
        );
        [Registration] fn __hipRegisterVar(
            modules: *mut *mut c_void, var: *mut c_void, host_var: *mut c_char, device_var: *mut c_char, ext: i32,
            size: usize, constant: i32, global: i32
        );
        [Registration] fn __hipUnregisterFatBinary(modules: *mut *mut c_void);

        // The runtime's table. HIP only ever appends to it.
        [Inert] fn hipApiName(id: u32) -> *const c_char;
        [TakesMemory] fn hipArray3DCreate(array: *mut Handle, allocate_array: *const c_void) -> Status;
        [Harmless] fn hipArray3DGetDescriptor(array_descriptor: *mut c_void, array: Handle) -> Status;
        [TakesMemory] fn hipArrayCreate(handle: *mut Handle, allocate_array: *const c_void) -> Status;
        [Harmless] fn hipArrayDestroy(array: Handle) -> Status;
        [Harmless] fn hipArrayGetDescriptor(array_descriptor: *mut c_void, array: Handle) -> Status;
        [Harmless] fn hipArrayGetInfo(
            desc: *mut ChannelFormatDesc, extent: *mut Extent, flags: *mut u32, array: Handle
        ) -> Status;
        [NamesMemory] fn hipBindTexture(
            offset: *mut usize, tex: *const c_void, dev_ptr: *const c_void, desc: *const ChannelFormatDesc, size: usize
        ) -> Status;
        [NamesMemory] fn hipBindTexture2D(
            offset: *mut usize, tex: *const c_void, dev_ptr: *const c_void, desc: *const ChannelFormatDesc,
            width: usize, height: usize, pitch: usize
        ) -> Status;
        [NamesMemory] fn hipBindTextureToArray(
            tex: *const c_void, array: Handle, desc: *const ChannelFormatDesc
        ) -> Status;
        [NamesMemory] fn hipBindTextureToMipmappedArray(
            tex: *const c_void, mipmapped_array: Handle, desc: *const ChannelFormatDesc
        ) -> Status;
        [Inert] fn hipChooseDeviceR0600(device: *mut i32, prop: *const DeviceProperties) -> Status;
        [Inert] fn hipChooseDevice(device: *mut i32, properties: *const DevicePropertiesV5) -> Status;
        [Inert] fn hipConfigureCall(grid_dim: Dim3, block_dim: Dim3, shared_mem: usize, stream: Stream) -> Status;
        [Export] fn hipCreateSurfaceObject(surf_object: *mut Handle, res_desc: *const c_void) -> Status;
        [NamesMemory] fn hipCreateTextureObject(
            tex_object: *mut Handle, res_desc: *const c_void, tex_desc: *const c_void, res_view_desc: *const c_void
        ) -> Status;
        [Context] fn hipCtxCreate(ctx: *mut Ctx, flags: u32, device: i32) -> Status;
        [Context] fn hipCtxDestroy(ctx: Ctx) -> Status;
        [Harmless] fn hipCtxDisablePeerAccess(peer_ctx: Ctx) -> Status;
        [Harmless] fn hipCtxEnablePeerAccess(peer_ctx: Ctx, flags: u32) -> Status;
        [Inert] fn hipCtxGetApiVersion(ctx: Ctx, api_version: *mut u32) -> Status;
        [Inert] fn hipCtxGetCacheConfig(cache_config: *mut u32) -> Status;
        [Inert] fn hipCtxGetCurrent(ctx: *mut Ctx) -> Status;
        [Inert] fn hipCtxGetDevice(device: *mut i32) -> Status;
        [Inert] fn hipCtxGetFlags(flags: *mut u32) -> Status;
        [Inert] fn hipCtxGetSharedMemConfig(config: *mut u32) -> Status;
        [Context] fn hipCtxPopCurrent(ctx: *mut Ctx) -> Status;
        [Context] fn hipCtxPushCurrent(ctx: Ctx) -> Status;
        [Harmless] fn hipCtxSetCacheConfig(cache_config: u32) -> Status;
        [Context] fn hipCtxSetCurrent(ctx: Ctx) -> Status;
        [Harmless] fn hipCtxSetSharedMemConfig(config: u32) -> Status;
        [Unknown] fn hipCtxSynchronize() -> Status;
        [Harmless] fn hipDestroyExternalMemory(ext_mem: Handle) -> Status;
        [Harmless] fn hipDestroyExternalSemaphore(ext_sem: Handle) -> Status;
        [Harmless] fn hipDestroySurfaceObject(surface_object: Handle) -> Status;
        [Harmless] fn hipDestroyTextureObject(texture_object: Handle) -> Status;
        [Inert] fn hipDeviceCanAccessPeer(can_access_peer: *mut i32, device_id: i32, peer_device_id: i32) -> Status;
        [Inert] fn hipDeviceComputeCapability(major: *mut i32, minor: *mut i32, device: i32) -> Status;
        [Harmless] fn hipDeviceDisablePeerAccess(peer_device_id: i32) -> Status;
        [Harmless] fn hipDeviceEnablePeerAccess(peer_device_id: i32, flags: u32) -> Status;
        [Inert] fn hipDeviceGet(device: *mut i32, ordinal: i32) -> Status;
        [Inert] fn hipDeviceGetAttribute(pi: *mut i32, attr: DeviceAttribute, device_id: i32) -> Status;
        [Inert] fn hipDeviceGetByPCIBusId(device: *mut i32, pci_bus_id: *const c_char) -> Status;
        [Inert] fn hipDeviceGetCacheConfig(cache_config: *mut u32) -> Status;
        [Inert] fn hipDeviceGetDefaultMemPool(mem_pool: *mut MemPool, device: i32) -> Status;
        [Inert] fn hipDeviceGetGraphMemAttribute(device: i32, attr: u32, value: *mut c_void) -> Status;
        [Inert] fn hipDeviceGetLimit(value: *mut usize, limit: u32) -> Status;
        [Inert] fn hipDeviceGetMemPool(mem_pool: *mut MemPool, device: i32) -> Status;
        [Inert] fn hipDeviceGetName(name: *mut c_char, len: i32, device: i32) -> Status;
        [Inert] fn hipDeviceGetP2PAttribute(value: *mut i32, attr: u32, src_device: i32, dst_device: i32) -> Status;
        [Inert] fn hipDeviceGetPCIBusId(pci_bus_id: *mut c_char, len: i32, device: i32) -> Status;
        [Inert] fn hipDeviceGetSharedMemConfig(config: *mut u32) -> Status;
        [Inert] fn hipDeviceGetStreamPriorityRange(least_priority: *mut i32, greatest_priority: *mut i32) -> Status;
        [Inert] fn hipDeviceGetUuid(uuid: *mut [u8; 16], device: i32) -> Status;
        [Harmless] fn hipDeviceGraphMemTrim(device: i32) -> Status;
        [Inert] fn hipDevicePrimaryCtxGetState(dev: i32, flags: *mut u32, active: *mut i32) -> Status;
        [Context] fn hipDevicePrimaryCtxRelease(dev: i32) -> Status;
        [Context] fn hipDevicePrimaryCtxReset(dev: i32) -> Status;
        [Harmless] fn hipDevicePrimaryCtxRetain(pctx: *mut Ctx, dev: i32) -> Status;
        [Harmless] fn hipDevicePrimaryCtxSetFlags(dev: i32, flags: u32) -> Status;
        [Context] fn hipDeviceReset() -> Status;
        [Harmless] fn hipDeviceSetCacheConfig(cache_config: u32) -> Status;
        [Harmless] fn hipDeviceSetGraphMemAttribute(device: i32, attr: u32, value: *mut c_void) -> Status;
        [Harmless] fn hipDeviceSetLimit(limit: u32, value: usize) -> Status;
        [Harmless] fn hipDeviceSetMemPool(device: i32, mem_pool: MemPool) -> Status;
        [Harmless] fn hipDeviceSetSharedMemConfig(config: u32) -> Status;
        [Order] fn hipDeviceSynchronize() -> Status;
        [Inert] fn hipDeviceTotalMem(bytes: *mut usize, device: i32) -> Status;
        [Inert] fn hipDriverGetVersion(driver_version: *mut i32) -> Status;
        [Inert] fn hipDrvGetErrorName(hip_error: Status, error_string: *mut *const c_char) -> Status;
        [Inert] fn hipDrvGetErrorString(hip_error: Status, error_string: *mut *const c_char) -> Status;
        [NamesMemory] fn hipDrvGraphAddMemcpyNode(
            ph_graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            copy_params: *const Memcpy3D, ctx: Ctx
        ) -> Status;
        [UnknownOnStream] fn hipDrvMemcpy2DUnaligned(copy: *const Memcpy2D) -> Status;
        [UnknownOnStream] fn hipDrvMemcpy3D(copy: *const Memcpy3D) -> Status;
        [UnknownOnStream] fn hipDrvMemcpy3DAsync(copy: *const Memcpy3D, stream: Stream) -> Status;
        [Harmless] fn hipDrvPointerGetAttributes(
            num_attributes: u32, attributes: *mut u32, data: *mut *mut c_void, ptr: *mut c_void
        ) -> Status;
        [Inert] fn hipEventCreate(event: *mut Event) -> Status;
        [Order] fn hipEventCreateWithFlags(event: *mut Event, flags: u32) -> Status;
        [Order] fn hipEventDestroy(event: Event) -> Status;
        [Inert] fn hipEventElapsedTime(ms: *mut f32, start: Event, stop: Event) -> Status;
        [Order] fn hipEventQuery(event: Event) -> Status;
        [Order] fn hipEventRecord(event: Event, stream: Stream) -> Status;
        [Order] fn hipEventSynchronize(event: Event) -> Status;
        [Inert] fn hipExtGetLinkTypeAndHopCount(
            device1: i32, device2: i32, linktype: *mut u32, hopcount: *mut u32
        ) -> Status;
        [Launch] fn hipExtLaunchKernel(
            function_address: *const c_void, num_blocks: Dim3, dim_blocks: Dim3, args: *mut *mut c_void,
            shared_mem_bytes: usize, stream: Stream, start_event: Event, stop_event: Event, flags: i32
        ) -> Status;
        [Unknown] fn hipExtLaunchMultiKernelMultiDevice(
            launch_params_list: *mut LaunchParams, num_devices: i32, flags: u32
        ) -> Status;
        [Allocation] fn hipExtMallocWithFlags(ptr: *mut *mut c_void, size_bytes: usize, flags: u32) -> Status;
        [Order] fn hipExtStreamCreateWithCUMask(stream: *mut Stream, cu_mask_size: u32, cu_mask: *const u32) -> Status;
        [Inert] fn hipExtStreamGetCUMask(stream: Stream, cu_mask_size: u32, cu_mask: *mut u32) -> Status;
        [Unknown] fn hipExternalMemoryGetMappedBuffer(
            dev_ptr: *mut *mut c_void, ext_mem: Handle, buffer_desc: *const c_void
        ) -> Status;
        [Allocation] fn hipFree(ptr: *mut c_void) -> Status;
        [Harmless] fn hipFreeArray(array: Handle) -> Status;
        [Allocation] fn hipFreeAsync(dev_ptr: *mut c_void, stream: Stream) -> Status;
        [Allocation] fn hipFreeHost(ptr: *mut c_void) -> Status;
        [Harmless] fn hipFreeMipmappedArray(mipmapped_array: Handle) -> Status;
        [Harmless] fn hipFuncGetAttribute(value: *mut i32, attrib: u32, hfunc: Function) -> Status;
        [Harmless] fn hipFuncGetAttributes(attr: *mut FuncAttributes, func: *const c_void) -> Status;
        [Harmless] fn hipFuncSetAttribute(func: *const c_void, attr: u32, value: i32) -> Status;
        [Harmless] fn hipFuncSetCacheConfig(func: *const c_void, config: u32) -> Status;
        [Harmless] fn hipFuncSetSharedMemConfig(func: *const c_void, config: u32) -> Status;
        [Unknown] fn hipGLGetDevices(
            hip_device_count: *mut u32, hip_devices: *mut i32, capacity: u32, device_list: u32
        ) -> Status;
        [Inert] fn hipGetChannelDesc(desc: *mut ChannelFormatDesc, array: Handle) -> Status;
        [Inert] fn hipGetDevice(device_id: *mut i32) -> Status;
        [Inert] fn hipGetDeviceCount(count: *mut i32) -> Status;
        [Inert] fn hipGetDeviceFlags(flags: *mut u32) -> Status;
        [Inert] fn hipGetDevicePropertiesR0600(prop: *mut DeviceProperties, device: i32) -> Status;
        [Inert] fn hipGetDeviceProperties(prop: *mut DevicePropertiesV5, device: i32) -> Status;
        [Inert] fn hipGetErrorName(hip_error: Status) -> *const c_char;
        [Inert] fn hipGetErrorString(hip_error: Status) -> *const c_char;
        [LastError] fn hipGetLastError() -> Status;
        [Harmless] fn hipGetMipmappedArrayLevel(
            level_array: *mut Handle, mipmapped_array: Handle, level: u32
        ) -> Status;
        [Module] fn hipGetSymbolAddress(dev_ptr: *mut *mut c_void, symbol: *const c_void) -> Status;
        [Harmless] fn hipGetSymbolSize(size: *mut usize, symbol: *const c_void) -> Status;
        [Harmless] fn hipGetTextureAlignmentOffset(offset: *mut usize, texref: *const c_void) -> Status;
        [Harmless] fn hipGetTextureObjectResourceDesc(res_desc: *mut c_void, texture_object: Handle) -> Status;
        [Harmless] fn hipGetTextureObjectResourceViewDesc(res_view_desc: *mut c_void, texture_object: Handle) -> Status;
        [Harmless] fn hipGetTextureObjectTextureDesc(tex_desc: *mut c_void, texture_object: Handle) -> Status;
        [Harmless] fn hipGetTextureReference(texref: *mut *const c_void, symbol: *const c_void) -> Status;
        [Harmless] fn hipGraphAddChildGraphNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            child_graph: Graph
        ) -> Status;
        [Harmless] fn hipGraphAddDependencies(
            graph: Graph, from: *const GraphNode, to: *const GraphNode, num_dependencies: usize
        ) -> Status;
        [Harmless] fn hipGraphAddEmptyNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize
        ) -> Status;
        [Harmless] fn hipGraphAddEventRecordNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            event: Event
        ) -> Status;
        [Harmless] fn hipGraphAddEventWaitNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            event: Event
        ) -> Status;
        [Harmless] fn hipGraphAddHostNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *const HostNodeParams
        ) -> Status;
        [Harmless] fn hipGraphAddKernelNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *const KernelNodeParams
        ) -> Status;
        [Harmless] fn hipGraphAddMemAllocNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *mut MemAllocNodeParams
        ) -> Status;
        [Harmless] fn hipGraphAddMemFreeNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            dev_ptr: *mut c_void
        ) -> Status;
        [NamesMemory] fn hipGraphAddMemcpyNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            copy_params: *const Memcpy3DParms
        ) -> Status;
        [NamesMemory] fn hipGraphAddMemcpyNode1D(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            dst: *mut c_void, src: *const c_void, count: usize, kind: MemcpyKind
        ) -> Status;
        [NamesMemory] fn hipGraphAddMemcpyNodeFromSymbol(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            dst: *mut c_void, symbol: *const c_void, count: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        [NamesMemory] fn hipGraphAddMemcpyNodeToSymbol(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            symbol: *const c_void, src: *const c_void, count: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        [NamesMemory] fn hipGraphAddMemsetNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            memset_params: *const MemsetParams
        ) -> Status;
        [Harmless] fn hipGraphChildGraphNodeGetGraph(node: GraphNode, graph: *mut Graph) -> Status;
        [Harmless] fn hipGraphClone(graph_clone: *mut Graph, original_graph: Graph) -> Status;
        [Harmless] fn hipGraphCreate(graph: *mut Graph, flags: u32) -> Status;
        [Harmless] fn hipGraphDebugDotPrint(graph: Graph, path: *const c_char, flags: u32) -> Status;
        [Harmless] fn hipGraphDestroy(graph: Graph) -> Status;
        [Harmless] fn hipGraphDestroyNode(node: GraphNode) -> Status;
        [Harmless] fn hipGraphEventRecordNodeGetEvent(node: GraphNode, event_out: *mut Event) -> Status;
        [Harmless] fn hipGraphEventRecordNodeSetEvent(node: GraphNode, event: Event) -> Status;
        [Harmless] fn hipGraphEventWaitNodeGetEvent(node: GraphNode, event_out: *mut Event) -> Status;
        [Harmless] fn hipGraphEventWaitNodeSetEvent(node: GraphNode, event: Event) -> Status;
        [GraphUpdate] fn hipGraphExecChildGraphNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, child_graph: Graph
        ) -> Status;
        [Graph] fn hipGraphExecDestroy(graph_exec: GraphExec) -> Status;
        [GraphUpdate] fn hipGraphExecEventRecordNodeSetEvent(
            graph_exec: GraphExec, node: GraphNode, event: Event
        ) -> Status;
        [GraphUpdate] fn hipGraphExecEventWaitNodeSetEvent(
            graph_exec: GraphExec, node: GraphNode, event: Event
        ) -> Status;
        [GraphUpdate] fn hipGraphExecHostNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *const HostNodeParams
        ) -> Status;
        [GraphUpdate] fn hipGraphExecKernelNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *const KernelNodeParams
        ) -> Status;
        [GraphUpdate] fn hipGraphExecMemcpyNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *mut Memcpy3DParms
        ) -> Status;
        [GraphUpdate] fn hipGraphExecMemcpyNodeSetParams1D(
            graph_exec: GraphExec, node: GraphNode, dst: *mut c_void, src: *const c_void, count: usize,
            kind: MemcpyKind
        ) -> Status;
        [GraphUpdate] fn hipGraphExecMemcpyNodeSetParamsFromSymbol(
            graph_exec: GraphExec, node: GraphNode, dst: *mut c_void, symbol: *const c_void, count: usize,
            offset: usize, kind: MemcpyKind
        ) -> Status;
        [GraphUpdate] fn hipGraphExecMemcpyNodeSetParamsToSymbol(
            graph_exec: GraphExec, node: GraphNode, symbol: *const c_void, src: *const c_void, count: usize,
            offset: usize, kind: MemcpyKind
        ) -> Status;
        [GraphUpdate] fn hipGraphExecMemsetNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *const MemsetParams
        ) -> Status;
        [GraphUpdate] fn hipGraphExecUpdate(
            graph_exec: GraphExec, graph: Graph, error_node_out: *mut GraphNode, update_result_out: *mut u32
        ) -> Status;
        [Harmless] fn hipGraphGetEdges(
            graph: Graph, from: *mut GraphNode, to: *mut GraphNode, num_edges: *mut usize
        ) -> Status;
        [Harmless] fn hipGraphGetNodes(graph: Graph, nodes: *mut GraphNode, num_nodes: *mut usize) -> Status;
        [Harmless] fn hipGraphGetRootNodes(
            graph: Graph, root_nodes: *mut GraphNode, num_root_nodes: *mut usize
        ) -> Status;
        [Harmless] fn hipGraphHostNodeGetParams(node: GraphNode, node_params: *mut HostNodeParams) -> Status;
        [Harmless] fn hipGraphHostNodeSetParams(node: GraphNode, node_params: *const HostNodeParams) -> Status;
        [Graph] fn hipGraphInstantiate(
            graph_exec: *mut GraphExec, graph: Graph, error_node: *mut GraphNode, log_buffer: *mut c_char,
            buffer_size: usize
        ) -> Status;
        [Graph] fn hipGraphInstantiateWithFlags(graph_exec: *mut GraphExec, graph: Graph, flags: u64) -> Status;
        [Harmless] fn hipGraphKernelNodeCopyAttributes(src: GraphNode, dst: GraphNode) -> Status;
        [Harmless] fn hipGraphKernelNodeGetAttribute(node: GraphNode, attr: u32, value: *mut c_void) -> Status;
        [Harmless] fn hipGraphKernelNodeGetParams(node: GraphNode, node_params: *mut KernelNodeParams) -> Status;
        [Harmless] fn hipGraphKernelNodeSetAttribute(node: GraphNode, attr: u32, value: *const c_void) -> Status;
        [Harmless] fn hipGraphKernelNodeSetParams(node: GraphNode, node_params: *const KernelNodeParams) -> Status;
        [Graph] fn hipGraphLaunch(graph_exec: GraphExec, stream: Stream) -> Status;
        [Harmless] fn hipGraphMemAllocNodeGetParams(node: GraphNode, node_params: *mut MemAllocNodeParams) -> Status;
        [Harmless] fn hipGraphMemFreeNodeGetParams(node: GraphNode, dev_ptr: *mut c_void) -> Status;
        [Harmless] fn hipGraphMemcpyNodeGetParams(node: GraphNode, node_params: *mut Memcpy3DParms) -> Status;
        [NamesMemory] fn hipGraphMemcpyNodeSetParams(node: GraphNode, node_params: *const Memcpy3DParms) -> Status;
        [NamesMemory] fn hipGraphMemcpyNodeSetParams1D(
            node: GraphNode, dst: *mut c_void, src: *const c_void, count: usize, kind: MemcpyKind
        ) -> Status;
        [NamesMemory] fn hipGraphMemcpyNodeSetParamsFromSymbol(
            node: GraphNode, dst: *mut c_void, symbol: *const c_void, count: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        [NamesMemory] fn hipGraphMemcpyNodeSetParamsToSymbol(
            node: GraphNode, symbol: *const c_void, src: *const c_void, count: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        [Harmless] fn hipGraphMemsetNodeGetParams(node: GraphNode, node_params: *mut MemsetParams) -> Status;
        [NamesMemory] fn hipGraphMemsetNodeSetParams(node: GraphNode, node_params: *const MemsetParams) -> Status;
        [Harmless] fn hipGraphNodeFindInClone(
            node: *mut GraphNode, original_node: GraphNode, cloned_graph: Graph
        ) -> Status;
        [Harmless] fn hipGraphNodeGetDependencies(
            node: GraphNode, dependencies: *mut GraphNode, num_dependencies: *mut usize
        ) -> Status;
        [Harmless] fn hipGraphNodeGetDependentNodes(
            node: GraphNode, dependent_nodes: *mut GraphNode, num_dependent_nodes: *mut usize
        ) -> Status;
        [Harmless] fn hipGraphNodeGetEnabled(graph_exec: GraphExec, node: GraphNode, is_enabled: *mut u32) -> Status;
        [Harmless] fn hipGraphNodeGetType(node: GraphNode, kind: *mut u32) -> Status;
        [GraphUpdate] fn hipGraphNodeSetEnabled(graph_exec: GraphExec, node: GraphNode, is_enabled: u32) -> Status;
        [Harmless] fn hipGraphReleaseUserObject(graph: Graph, object: Handle, count: u32) -> Status;
        [Harmless] fn hipGraphRemoveDependencies(
            graph: Graph, from: *const GraphNode, to: *const GraphNode, num_dependencies: usize
        ) -> Status;
        [Harmless] fn hipGraphRetainUserObject(graph: Graph, object: Handle, count: u32, flags: u32) -> Status;
        [Hint] fn hipGraphUpload(graph_exec: GraphExec, stream: Stream) -> Status;
        [Harmless] fn hipGraphicsGLRegisterBuffer(resource: *mut *mut c_void, buffer: u32, flags: u32) -> Status;
        [Harmless] fn hipGraphicsGLRegisterImage(
            resource: *mut *mut c_void, image: u32, target: u32, flags: u32
        ) -> Status;
        [Unknown] fn hipGraphicsMapResources(count: i32, resources: *mut Handle, stream: Stream) -> Status;
        [Harmless] fn hipGraphicsResourceGetMappedPointer(
            dev_ptr: *mut *mut c_void, size: *mut usize, resource: Handle
        ) -> Status;
        [Harmless] fn hipGraphicsSubResourceGetMappedArray(
            array: *mut Handle, resource: Handle, array_index: u32, mip_level: u32
        ) -> Status;
        [Unknown] fn hipGraphicsUnmapResources(count: i32, resources: *mut Handle, stream: Stream) -> Status;
        [Harmless] fn hipGraphicsUnregisterResource(resource: Handle) -> Status;
        [Allocation] fn hipHostAlloc(ptr: *mut *mut c_void, size: usize, flags: u32) -> Status;
        [Allocation] fn hipHostFree(ptr: *mut c_void) -> Status;
        [Allocation] fn hipHostGetDevicePointer(dev_ptr: *mut *mut c_void, hst_ptr: *mut c_void, flags: u32) -> Status;
        [Harmless] fn hipHostGetFlags(flags_ptr: *mut u32, host_ptr: *mut c_void) -> Status;
        [Allocation] fn hipHostMalloc(ptr: *mut *mut c_void, size: usize, flags: u32) -> Status;
        [Allocation] fn hipHostRegister(host_ptr: *mut c_void, size_bytes: usize, flags: u32) -> Status;
        [Allocation] fn hipHostUnregister(host_ptr: *mut c_void) -> Status;
        [Harmless] fn hipImportExternalMemory(ext_mem_out: *mut Handle, mem_handle_desc: *const c_void) -> Status;
        [Harmless] fn hipImportExternalSemaphore(ext_sem_out: *mut Handle, sem_handle_desc: *const c_void) -> Status;
        [Inert] fn hipInit(flags: u32) -> Status;
        [Harmless] fn hipIpcCloseMemHandle(dev_ptr: *mut c_void) -> Status;
        [Order] fn hipIpcGetEventHandle(handle: *mut IpcHandle, event: Event) -> Status;
        [Export] fn hipIpcGetMemHandle(handle: *mut IpcHandle, dev_ptr: *mut c_void) -> Status;
        [Order] fn hipIpcOpenEventHandle(event: *mut Event, handle: IpcHandle) -> Status;
        [Harmless] fn hipIpcOpenMemHandle(dev_ptr: *mut *mut c_void, handle: IpcHandle, flags: u32) -> Status;
        [Inert] fn hipKernelNameRef(function: Function) -> *const c_char;
        [Harmless] fn hipKernelNameRefByPtr(host_function: *const c_void, stream: Stream) -> *const c_char;
        [Unknown] fn hipLaunchByPtr(func: *const c_void) -> Status;
        [Launch] fn hipLaunchCooperativeKernel(
            function: *const c_void, grid_dim: Dim3, block_dim_x: Dim3, kernel_params: *mut *mut c_void,
            shared_mem_bytes: u32, stream: Stream
        ) -> Status;
        [Unknown] fn hipLaunchCooperativeKernelMultiDevice(
            launch_params_list: *mut LaunchParams, num_devices: i32, flags: u32
        ) -> Status;
        [Gate] fn hipLaunchHostFunc(stream: Stream, function: HostFn, user_data: *mut c_void) -> Status;
        [Launch] fn hipLaunchKernel(
            function_address: *const c_void, num_blocks: Dim3, dim_blocks: Dim3, args: *mut *mut c_void,
            shared_mem_bytes: usize, stream: Stream
        ) -> Status;
        [Allocation] fn hipMalloc(ptr: *mut *mut c_void, size: usize) -> Status;
        [Allocation] fn hipMalloc3D(pitched_dev_ptr: *mut PitchedPtr, extent: Extent) -> Status;
        [TakesMemory] fn hipMalloc3DArray(
            array: *mut Handle, desc: *const ChannelFormatDesc, extent: Extent, flags: u32
        ) -> Status;
        [TakesMemory] fn hipMallocArray(
            array: *mut Handle, desc: *const ChannelFormatDesc, width: usize, height: usize, flags: u32
        ) -> Status;
        [Allocation] fn hipMallocAsync(dev_ptr: *mut *mut c_void, size: usize, stream: Stream) -> Status;
        [Allocation] fn hipMallocFromPoolAsync(
            dev_ptr: *mut *mut c_void, size: usize, mem_pool: MemPool, stream: Stream
        ) -> Status;
        [Allocation] fn hipMallocHost(ptr: *mut *mut c_void, size: usize) -> Status;
        [Allocation] fn hipMallocManaged(dev_ptr: *mut *mut c_void, size: usize, flags: u32) -> Status;
        [TakesMemory] fn hipMallocMipmappedArray(
            mipmapped_array: *mut Handle, desc: *const ChannelFormatDesc, extent: Extent, num_levels: u32, flags: u32
        ) -> Status;
        [Allocation] fn hipMallocPitch(ptr: *mut *mut c_void, pitch: *mut usize, width: usize, height: usize) -> Status;
        [Allocation] fn hipMemAddressFree(dev_ptr: *mut c_void, size: usize) -> Status;
        [Allocation] fn hipMemAddressReserve(
            ptr: *mut *mut c_void, size: usize, alignment: usize, addr: *mut c_void, flags: u64
        ) -> Status;
        [Allocation] fn hipMemAdvise(dev_ptr: *const c_void, count: usize, advice: u32, device: i32) -> Status;
        [Allocation] fn hipMemAllocHost(ptr: *mut *mut c_void, size: usize) -> Status;
        [Allocation] fn hipMemAllocPitch(
            dptr: *mut *mut c_void, pitch: *mut usize, width_in_bytes: usize, height: usize, element_size_bytes: u32
        ) -> Status;
        [TakesMemory] fn hipMemCreate(handle: *mut Handle, size: usize, prop: *const c_void, flags: u64) -> Status;
        [Harmless] fn hipMemExportToShareableHandle(
            shareable_handle: *mut c_void, handle: Handle, handle_type: u32, flags: u64
        ) -> Status;
        [Harmless] fn hipMemGetAccess(flags: *mut u64, location: *const MemLocation, ptr: *mut c_void) -> Status;
        [Harmless] fn hipMemGetAddressRange(pbase: *mut *mut c_void, psize: *mut usize, dptr: *mut c_void) -> Status;
        [Harmless] fn hipMemGetAllocationGranularity(
            granularity: *mut usize, prop: *const c_void, option: u32
        ) -> Status;
        [Harmless] fn hipMemGetAllocationPropertiesFromHandle(prop: *mut c_void, handle: Handle) -> Status;
        [Allocation] fn hipMemGetInfo(free: *mut usize, total: *mut usize) -> Status;
        [Harmless] fn hipMemImportFromShareableHandle(
            handle: *mut Handle, os_handle: *mut c_void, sh_handle_type: u32
        ) -> Status;
        [Harmless] fn hipMemMap(ptr: *mut c_void, size: usize, offset: usize, handle: Handle, flags: u64) -> Status;
        [Unknown] fn hipMemMapArrayAsync(map_info_list: *mut c_void, count: u32, stream: Stream) -> Status;
        [TakesMemory] fn hipMemPoolCreate(mem_pool: *mut MemPool, pool_props: *const MemPoolProps) -> Status;
        [Harmless] fn hipMemPoolDestroy(mem_pool: MemPool) -> Status;
        [Export] fn hipMemPoolExportPointer(export_data: *mut c_void, dev_ptr: *mut c_void) -> Status;
        [Harmless] fn hipMemPoolExportToShareableHandle(
            shared_handle: *mut c_void, mem_pool: MemPool, handle_type: u32, flags: u32
        ) -> Status;
        [Harmless] fn hipMemPoolGetAccess(flags: *mut u32, mem_pool: MemPool, location: *mut MemLocation) -> Status;
        [Harmless] fn hipMemPoolGetAttribute(mem_pool: MemPool, attr: u32, value: *mut c_void) -> Status;
        [Harmless] fn hipMemPoolImportFromShareableHandle(
            mem_pool: *mut MemPool, shared_handle: *mut c_void, handle_type: u32, flags: u32
        ) -> Status;
        [Harmless] fn hipMemPoolImportPointer(
            dev_ptr: *mut *mut c_void, mem_pool: MemPool, export_data: *mut c_void
        ) -> Status;
        [Harmless] fn hipMemPoolSetAccess(mem_pool: MemPool, desc_list: *const c_void, count: usize) -> Status;
        [Harmless] fn hipMemPoolSetAttribute(mem_pool: MemPool, attr: u32, value: *mut c_void) -> Status;
        [Harmless] fn hipMemPoolTrimTo(mem_pool: MemPool, min_bytes_to_hold: usize) -> Status;
        [Hint] fn hipMemPrefetchAsync(dev_ptr: *const c_void, count: usize, device: i32, stream: Stream) -> Status;
        [Harmless] fn hipMemPtrGetInfo(ptr: *mut c_void, size: *mut usize) -> Status;
        [Harmless] fn hipMemRangeGetAttribute(
            data: *mut c_void, data_size: usize, attribute: u32, dev_ptr: *const c_void, count: usize
        ) -> Status;
        [Harmless] fn hipMemRangeGetAttributes(
            data: *mut *mut c_void, data_sizes: *mut usize, attributes: *mut u32, num_attributes: usize,
            dev_ptr: *const c_void, count: usize
        ) -> Status;
        [Harmless] fn hipMemRelease(handle: Handle) -> Status;
        [Harmless] fn hipMemRetainAllocationHandle(handle: *mut Handle, addr: *mut c_void) -> Status;
        [Harmless] fn hipMemSetAccess(ptr: *mut c_void, size: usize, desc: *const c_void, count: usize) -> Status;
        [Harmless] fn hipMemUnmap(ptr: *mut c_void, size: usize) -> Status;
        [Copy] fn hipMemcpy(dst: *mut c_void, src: *const c_void, size_bytes: usize, kind: MemcpyKind) -> Status;
        [Copy] fn hipMemcpy2D(
            dst: *mut c_void, dpitch: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind
        ) -> Status;
        [Copy] fn hipMemcpy2DAsync(
            dst: *mut c_void, dpitch: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind, stream: Stream
        ) -> Status;
        [UnknownOnStream] fn hipMemcpy2DFromArray(
            dst: *mut c_void, dpitch: usize, src: Handle, w_offset: usize, offset: usize, width: usize, height: usize,
            kind: MemcpyKind
        ) -> Status;
        [UnknownOnStream] fn hipMemcpy2DFromArrayAsync(
            dst: *mut c_void, dpitch: usize, src: Handle, w_offset: usize, offset: usize, width: usize, height: usize,
            kind: MemcpyKind, stream: Stream
        ) -> Status;
        [UnknownOnStream] fn hipMemcpy2DToArray(
            dst: Handle, w_offset: usize, offset: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind
        ) -> Status;
        [UnknownOnStream] fn hipMemcpy2DToArrayAsync(
            dst: Handle, w_offset: usize, offset: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind, stream: Stream
        ) -> Status;
        [Write] fn hipMemcpy3D(p: *const Memcpy3DParms) -> Status;
        [Write] fn hipMemcpy3DAsync(p: *const Memcpy3DParms, stream: Stream) -> Status;
        [Copy] fn hipMemcpyAsync(
            dst: *mut c_void, src: *const c_void, size_bytes: usize, kind: MemcpyKind, stream: Stream
        ) -> Status;
        [UnknownOnStream] fn hipMemcpyAtoH(
            dst: *mut c_void, src_array: Handle, src_offset: usize, count: usize
        ) -> Status;
        [Copy] fn hipMemcpyDtoD(dst: *mut c_void, src: *mut c_void, size_bytes: usize) -> Status;
        [Copy] fn hipMemcpyDtoDAsync(dst: *mut c_void, src: *mut c_void, size_bytes: usize, stream: Stream) -> Status;
        [Copy] fn hipMemcpyDtoH(dst: *mut c_void, src: *mut c_void, size_bytes: usize) -> Status;
        [Copy] fn hipMemcpyDtoHAsync(dst: *mut c_void, src: *mut c_void, size_bytes: usize, stream: Stream) -> Status;
        [UnknownOnStream] fn hipMemcpyFromArray(
            dst: *mut c_void, src_array: Handle, w_offset: usize, offset: usize, count: usize, kind: MemcpyKind
        ) -> Status;
        [Copy] fn hipMemcpyFromSymbol(
            dst: *mut c_void, symbol: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        [Copy] fn hipMemcpyFromSymbolAsync(
            dst: *mut c_void, symbol: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind, stream: Stream
        ) -> Status;
        [UnknownOnStream] fn hipMemcpyHtoA(
            dst_array: Handle, dst_offset: usize, src_host: *const c_void, count: usize
        ) -> Status;
        [Copy] fn hipMemcpyHtoD(dst: *mut c_void, src: *const c_void, size_bytes: usize) -> Status;
        [Copy] fn hipMemcpyHtoDAsync(dst: *mut c_void, src: *const c_void, size_bytes: usize, stream: Stream) -> Status;
        [UnknownOnStream] fn hipMemcpyParam2D(copy: *const Memcpy2D) -> Status;
        [UnknownOnStream] fn hipMemcpyParam2DAsync(copy: *const Memcpy2D, stream: Stream) -> Status;
        [Write] fn hipMemcpyPeer(
            dst: *mut c_void, dst_device_id: i32, src: *const c_void, src_device_id: i32, size_bytes: usize
        ) -> Status;
        [Write] fn hipMemcpyPeerAsync(
            dst: *mut c_void, dst_device_id: i32, src: *const c_void, src_device: i32, size_bytes: usize,
            stream: Stream
        ) -> Status;
        [UnknownOnStream] fn hipMemcpyToArray(
            dst: Handle, w_offset: usize, offset: usize, src: *const c_void, count: usize, kind: MemcpyKind
        ) -> Status;
        [Copy] fn hipMemcpyToSymbol(
            symbol: *const c_void, src: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        [Copy] fn hipMemcpyToSymbolAsync(
            symbol: *const c_void, src: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind,
            stream: Stream
        ) -> Status;
        [Copy] fn hipMemcpyWithStream(
            dst: *mut c_void, src: *const c_void, size_bytes: usize, kind: MemcpyKind, stream: Stream
        ) -> Status;
        [Write] fn hipMemset(dst: *mut c_void, value: i32, size_bytes: usize) -> Status;
        [Write] fn hipMemset2D(dst: *mut c_void, pitch: usize, value: i32, width: usize, height: usize) -> Status;
        [Write] fn hipMemset2DAsync(
            dst: *mut c_void, pitch: usize, value: i32, width: usize, height: usize, stream: Stream
        ) -> Status;
        [Write] fn hipMemset3D(pitched_dev_ptr: PitchedPtr, value: i32, extent: Extent) -> Status;
        [Write] fn hipMemset3DAsync(pitched_dev_ptr: PitchedPtr, value: i32, extent: Extent, stream: Stream) -> Status;
        [Write] fn hipMemsetAsync(dst: *mut c_void, value: i32, size_bytes: usize, stream: Stream) -> Status;
        [Write] fn hipMemsetD16(dest: *mut c_void, value: u16, count: usize) -> Status;
        [Write] fn hipMemsetD16Async(dest: *mut c_void, value: u16, count: usize, stream: Stream) -> Status;
        [Write] fn hipMemsetD32(dest: *mut c_void, value: i32, count: usize) -> Status;
        [Write] fn hipMemsetD32Async(dst: *mut c_void, value: i32, count: usize, stream: Stream) -> Status;
        [Write] fn hipMemsetD8(dest: *mut c_void, value: u8, count: usize) -> Status;
        [Write] fn hipMemsetD8Async(dest: *mut c_void, value: u8, count: usize, stream: Stream) -> Status;
        [TakesMemory] fn hipMipmappedArrayCreate(
            handle: *mut Handle, mipmapped_array_desc: *mut c_void, num_mipmap_levels: u32
        ) -> Status;
        [Harmless] fn hipMipmappedArrayDestroy(mipmapped_array: Handle) -> Status;
        [Harmless] fn hipMipmappedArrayGetLevel(
            level_array: *mut Handle, mip_mapped_array: Handle, level: u32
        ) -> Status;
        [Module] fn hipModuleGetFunction(function: *mut Function, module: Module, kname: *const c_char) -> Status;
        [Module] fn hipModuleGetGlobal(
            dptr: *mut *mut c_void, bytes: *mut usize, hmod: Module, name: *const c_char
        ) -> Status;
        [Harmless] fn hipModuleGetTexRef(tex_ref: *mut *mut c_void, hmod: Module, name: *const c_char) -> Status;
        [Launch] fn hipModuleLaunchCooperativeKernel(
            function: Function, grid_dim_x: u32, grid_dim_y: u32, grid_dim_z: u32, block_dim_x: u32, block_dim_y: u32,
            block_dim_z: u32, shared_mem_bytes: u32, stream: Stream, kernel_params: *mut *mut c_void
        ) -> Status;
        [Unknown] fn hipModuleLaunchCooperativeKernelMultiDevice(
            launch_params_list: *mut FunctionLaunchParams, num_devices: u32, flags: u32
        ) -> Status;
        [Launch] fn hipModuleLaunchKernel(
            function: Function, grid_dim_x: u32, grid_dim_y: u32, grid_dim_z: u32, block_dim_x: u32, block_dim_y: u32,
            block_dim_z: u32, shared_mem_bytes: u32, stream: Stream, kernel_params: *mut *mut c_void,
            extra: *mut *mut c_void
        ) -> Status;
        [Module] fn hipModuleLoad(module: *mut Module, fname: *const c_char) -> Status;
        [Module] fn hipModuleLoadData(module: *mut Module, image: *const c_void) -> Status;
        [Module] fn hipModuleLoadDataEx(
            module: *mut Module, image: *const c_void, num_options: u32, options: *mut u32,
            option_values: *mut *mut c_void
        ) -> Status;
        [Harmless] fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
            num_blocks: *mut i32, function: Function, block_size: i32, dyn_shared_mem_per_blk: usize
        ) -> Status;
        [Harmless] fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            num_blocks: *mut i32, function: Function, block_size: i32, dyn_shared_mem_per_blk: usize, flags: u32
        ) -> Status;
        [Harmless] fn hipModuleOccupancyMaxPotentialBlockSize(
            grid_size: *mut i32, block_size: *mut i32, function: Function, dyn_shared_mem_per_blk: usize,
            block_size_limit: i32
        ) -> Status;
        [Harmless] fn hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
            grid_size: *mut i32, block_size: *mut i32, function: Function, dyn_shared_mem_per_blk: usize,
            block_size_limit: i32, flags: u32
        ) -> Status;
        [Module] fn hipModuleUnload(module: Module) -> Status;
        [Harmless] fn hipOccupancyMaxActiveBlocksPerMultiprocessor(
            num_blocks: *mut i32, function: *const c_void, block_size: i32, dyn_shared_mem_per_blk: usize
        ) -> Status;
        [Harmless] fn hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            num_blocks: *mut i32, function: *const c_void, block_size: i32, dyn_shared_mem_per_blk: usize, flags: u32
        ) -> Status;
        [Harmless] fn hipOccupancyMaxPotentialBlockSize(
            grid_size: *mut i32, block_size: *mut i32, function: *const c_void, dyn_shared_mem_per_blk: usize,
            block_size_limit: i32
        ) -> Status;
        [LastError] fn hipPeekAtLastError() -> Status;
        [Harmless] fn hipPointerGetAttribute(data: *mut c_void, attribute: u32, ptr: *mut c_void) -> Status;
        [Harmless] fn hipPointerGetAttributes(attributes: *mut PointerAttributes, ptr: *const c_void) -> Status;
        [Harmless] fn hipPointerSetAttribute(value: *const c_void, attribute: u32, ptr: *mut c_void) -> Status;
        [Inert] fn hipProfilerStart() -> Status;
        [Inert] fn hipProfilerStop() -> Status;
        [Inert] fn hipRuntimeGetVersion(runtime_version: *mut i32) -> Status;
        [Context] fn hipSetDevice(device_id: i32) -> Status;
        [Harmless] fn hipSetDeviceFlags(flags: u32) -> Status;
        [Inert] fn hipSetupArgument(arg: *const c_void, size: usize, offset: usize) -> Status;
        [Unknown] fn hipSignalExternalSemaphoresAsync(
            ext_sem_array: *const Handle, params_array: *const c_void, num_ext_sems: u32, stream: Stream
        ) -> Status;
        [Gate] fn hipStreamAddCallback(
            stream: Stream, callback: StreamCallback, user_data: *mut c_void, flags: u32
        ) -> Status;
        [Hint] fn hipStreamAttachMemAsync(stream: Stream, dev_ptr: *mut c_void, length: usize, flags: u32) -> Status;
        [Capture] fn hipStreamBeginCapture(stream: Stream, mode: u32) -> Status;
        [Order] fn hipStreamCreate(stream: *mut Stream) -> Status;
        [Order] fn hipStreamCreateWithFlags(stream: *mut Stream, flags: u32) -> Status;
        [Order] fn hipStreamCreateWithPriority(stream: *mut Stream, flags: u32, priority: i32) -> Status;
        [Order] fn hipStreamDestroy(stream: Stream) -> Status;
        [Capture] fn hipStreamEndCapture(stream: Stream, graph: *mut Graph) -> Status;
        [Inert] fn hipStreamGetCaptureInfo(stream: Stream, capture_status: *mut CaptureStatus, id: *mut u64) -> Status;
        [Inert] fn hipStreamGetCaptureInfo_v2(
            stream: Stream, capture_status_out: *mut CaptureStatus, id_out: *mut u64, graph_out: *mut Graph,
            dependencies_out: *mut *const GraphNode, num_dependencies_out: *mut usize
        ) -> Status;
        [Inert] fn hipStreamGetDevice(stream: Stream, device: *mut i32) -> Status;
        [Inert] fn hipStreamGetFlags(stream: Stream, flags: *mut u32) -> Status;
        [Inert] fn hipStreamGetPriority(stream: Stream, priority: *mut i32) -> Status;
        [Inert] fn hipStreamIsCapturing(stream: Stream, capture_status: *mut CaptureStatus) -> Status;
        [Order] fn hipStreamQuery(stream: Stream) -> Status;
        [Order] fn hipStreamSynchronize(stream: Stream) -> Status;
        [Harmless] fn hipStreamUpdateCaptureDependencies(
            stream: Stream, dependencies: *mut GraphNode, num_dependencies: usize, flags: u32
        ) -> Status;
        [Order] fn hipStreamWaitEvent(stream: Stream, event: Event, flags: u32) -> Status;
        [Gate] fn hipStreamWaitValue32(stream: Stream, ptr: *mut c_void, value: u32, flags: u32, mask: u32) -> Status;
        [Gate] fn hipStreamWaitValue64(stream: Stream, ptr: *mut c_void, value: u64, flags: u32, mask: u64) -> Status;
        [Write] fn hipStreamWriteValue32(stream: Stream, ptr: *mut c_void, value: u32, flags: u32) -> Status;
        [Write] fn hipStreamWriteValue64(stream: Stream, ptr: *mut c_void, value: u64, flags: u32) -> Status;
        [NamesMemory] fn hipTexObjectCreate(
            tex_object: *mut Handle, res_desc: *const c_void, tex_desc: *const c_void, res_view_desc: *const c_void
        ) -> Status;
        [Harmless] fn hipTexObjectDestroy(tex_object: Handle) -> Status;
        [Harmless] fn hipTexObjectGetResourceDesc(res_desc: *mut c_void, tex_object: Handle) -> Status;
        [Harmless] fn hipTexObjectGetResourceViewDesc(res_view_desc: *mut c_void, tex_object: Handle) -> Status;
        [Harmless] fn hipTexObjectGetTextureDesc(tex_desc: *mut c_void, tex_object: Handle) -> Status;
        [Inert] fn hipTexRefGetAddress(dev_ptr: *mut *mut c_void, tex_ref: *const c_void) -> Status;
        [Inert] fn hipTexRefGetAddressMode(pam: *mut u32, tex_ref: *const c_void, dim: i32) -> Status;
        [Inert] fn hipTexRefGetFilterMode(pfm: *mut u32, tex_ref: *const c_void) -> Status;
        [Inert] fn hipTexRefGetFlags(flags: *mut u32, tex_ref: *const c_void) -> Status;
        [Inert] fn hipTexRefGetFormat(format: *mut u32, num_channels: *mut i32, tex_ref: *const c_void) -> Status;
        [Inert] fn hipTexRefGetMaxAnisotropy(pmax_ansio: *mut i32, tex_ref: *const c_void) -> Status;
        [Inert] fn hipTexRefGetMipMappedArray(array: *mut Handle, tex_ref: *const c_void) -> Status;
        [Inert] fn hipTexRefGetMipmapFilterMode(pfm: *mut u32, tex_ref: *const c_void) -> Status;
        [Inert] fn hipTexRefGetMipmapLevelBias(pbias: *mut f32, tex_ref: *const c_void) -> Status;
        [Inert] fn hipTexRefGetMipmapLevelClamp(
            pmin_mipmap_level_clamp: *mut f32, pmax_mipmap_level_clamp: *mut f32, tex_ref: *const c_void
        ) -> Status;
        [NamesMemory] fn hipTexRefSetAddress(
            byte_offset: *mut usize, tex_ref: *mut c_void, dptr: *mut c_void, bytes: usize
        ) -> Status;
        [NamesMemory] fn hipTexRefSetAddress2D(
            tex_ref: *mut c_void, desc: *const c_void, dptr: *mut c_void, pitch: usize
        ) -> Status;
        [NamesMemory] fn hipTexRefSetAddressMode(tex_ref: *mut c_void, dim: i32, am: u32) -> Status;
        [NamesMemory] fn hipTexRefSetArray(tex: *mut c_void, array: Handle, flags: u32) -> Status;
        [NamesMemory] fn hipTexRefSetBorderColor(tex_ref: *mut c_void, border_color: *mut f32) -> Status;
        [NamesMemory] fn hipTexRefSetFilterMode(tex_ref: *mut c_void, fm: u32) -> Status;
        [NamesMemory] fn hipTexRefSetFlags(tex_ref: *mut c_void, flags: u32) -> Status;
        [NamesMemory] fn hipTexRefSetFormat(tex_ref: *mut c_void, fmt: u32, num_packed_components: i32) -> Status;
        [NamesMemory] fn hipTexRefSetMaxAnisotropy(tex_ref: *mut c_void, max_aniso: u32) -> Status;
        [NamesMemory] fn hipTexRefSetMipmapFilterMode(tex_ref: *mut c_void, fm: u32) -> Status;
        [Inert] fn hipTexRefSetMipmapLevelBias(tex_ref: *mut c_void, bias: f32) -> Status;
        [Inert] fn hipTexRefSetMipmapLevelClamp(
            tex_ref: *mut c_void, min_mip_map_level_clamp: f32, max_mip_map_level_clamp: f32
        ) -> Status;
        [NamesMemory] fn hipTexRefSetMipmappedArray(
            tex_ref: *mut c_void, mipmapped_array: *mut c_void, flags: u32
        ) -> Status;
        [Harmless] fn hipThreadExchangeStreamCaptureMode(mode: *mut u32) -> Status;
        [NamesMemory] fn hipUnbindTexture(tex: *const c_void) -> Status;
        [TakesMemory] fn hipUserObjectCreate(
            object_out: *mut Handle, ptr: *mut c_void, destroy: HostFn, initial_refcount: u32, flags: u32
        ) -> Status;
        [Harmless] fn hipUserObjectRelease(object: Handle, count: u32) -> Status;
        [Harmless] fn hipUserObjectRetain(object: Handle, count: u32) -> Status;
        [Unknown] fn hipWaitExternalSemaphoresAsync(
            ext_sem_array: *const Handle, params_array: *const c_void, num_ext_sems: u32, stream: Stream
        ) -> Status;
        [Inert] fn hipCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, function: u32) -> ChannelFormatDesc;
        [Launch] fn hipExtModuleLaunchKernel(
            function: Function, global_work_size_x: u32, global_work_size_y: u32, global_work_size_z: u32,
            local_work_size_x: u32, local_work_size_y: u32, local_work_size_z: u32, shared_mem_bytes: usize,
            stream: Stream, kernel_params: *mut *mut c_void, extra: *mut *mut c_void, start_event: Event,
            stop_event: Event, flags: u32
        ) -> Status;
        [Launch] fn hipHccModuleLaunchKernel(
            function: Function, global_work_size_x: u32, global_work_size_y: u32, global_work_size_z: u32,
            local_work_size_x: u32, local_work_size_y: u32, local_work_size_z: u32, shared_mem_bytes: usize,
            stream: Stream, kernel_params: *mut *mut c_void, extra: *mut *mut c_void, start_event: Event,
            stop_event: Event
        ) -> Status;
        [PerThread(hipMemcpy)] fn hipMemcpy_spt(
            dst: *mut c_void, src: *const c_void, size_bytes: usize, kind: MemcpyKind
        ) -> Status;
        [PerThread(hipMemcpyToSymbol)] fn hipMemcpyToSymbol_spt(
            symbol: *const c_void, src: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        [PerThread(hipMemcpyFromSymbol)] fn hipMemcpyFromSymbol_spt(
            dst: *mut c_void, symbol: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        [PerThread(hipMemcpy2D)] fn hipMemcpy2D_spt(
            dst: *mut c_void, dpitch: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind
        ) -> Status;
        [PerThread(hipMemcpy2DFromArray)] fn hipMemcpy2DFromArray_spt(
            dst: *mut c_void, dpitch: usize, src: Handle, w_offset: usize, offset: usize, width: usize, height: usize,
            kind: MemcpyKind
        ) -> Status;
        [PerThread(hipMemcpy3D)] fn hipMemcpy3D_spt(p: *const Memcpy3DParms) -> Status;
        [PerThread(hipMemset)] fn hipMemset_spt(dst: *mut c_void, value: i32, size_bytes: usize) -> Status;
        [PerThread(hipMemsetAsync)] fn hipMemsetAsync_spt(
            dst: *mut c_void, value: i32, size_bytes: usize, stream: Stream
        ) -> Status;
        [PerThread(hipMemset2D)] fn hipMemset2D_spt(
            dst: *mut c_void, pitch: usize, value: i32, width: usize, height: usize
        ) -> Status;
        [PerThread(hipMemset2DAsync)] fn hipMemset2DAsync_spt(
            dst: *mut c_void, pitch: usize, value: i32, width: usize, height: usize, stream: Stream
        ) -> Status;
        [PerThread(hipMemset3DAsync)] fn hipMemset3DAsync_spt(
            pitched_dev_ptr: PitchedPtr, value: i32, extent: Extent, stream: Stream
        ) -> Status;
        [PerThread(hipMemset3D)] fn hipMemset3D_spt(pitched_dev_ptr: PitchedPtr, value: i32, extent: Extent) -> Status;
        [PerThread(hipMemcpyAsync)] fn hipMemcpyAsync_spt(
            dst: *mut c_void, src: *const c_void, size_bytes: usize, kind: MemcpyKind, stream: Stream
        ) -> Status;
        [PerThread(hipMemcpy3DAsync)] fn hipMemcpy3DAsync_spt(p: *const Memcpy3DParms, stream: Stream) -> Status;
        [PerThread(hipMemcpy2DAsync)] fn hipMemcpy2DAsync_spt(
            dst: *mut c_void, dpitch: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind, stream: Stream
        ) -> Status;
        [PerThread(hipMemcpyFromSymbolAsync)] fn hipMemcpyFromSymbolAsync_spt(
            dst: *mut c_void, symbol: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind, stream: Stream
        ) -> Status;
        [PerThread(hipMemcpyToSymbolAsync)] fn hipMemcpyToSymbolAsync_spt(
            symbol: *const c_void, src: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind,
            stream: Stream
        ) -> Status;
        [PerThread(hipMemcpyFromArray)] fn hipMemcpyFromArray_spt(
            dst: *mut c_void, src: Handle, w_offset_src: usize, offset: usize, count: usize, kind: MemcpyKind
        ) -> Status;
        [PerThread(hipMemcpy2DToArray)] fn hipMemcpy2DToArray_spt(
            dst: Handle, w_offset: usize, offset: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind
        ) -> Status;
        [PerThread(hipMemcpy2DFromArrayAsync)] fn hipMemcpy2DFromArrayAsync_spt(
            dst: *mut c_void, dpitch: usize, src: Handle, w_offset_src: usize, offset_src: usize, width: usize,
            height: usize, kind: MemcpyKind, stream: Stream
        ) -> Status;
        [PerThread(hipMemcpy2DToArrayAsync)] fn hipMemcpy2DToArrayAsync_spt(
            dst: Handle, w_offset: usize, offset: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind, stream: Stream
        ) -> Status;
        [PerThread(hipStreamQuery)] fn hipStreamQuery_spt(stream: Stream) -> Status;
        [PerThread(hipStreamSynchronize)] fn hipStreamSynchronize_spt(stream: Stream) -> Status;
        [PerThread(hipStreamGetPriority)] fn hipStreamGetPriority_spt(stream: Stream, priority: *mut i32) -> Status;
        [PerThread(hipStreamWaitEvent)] fn hipStreamWaitEvent_spt(stream: Stream, event: Event, flags: u32) -> Status;
        [PerThread(hipStreamGetFlags)] fn hipStreamGetFlags_spt(stream: Stream, flags: *mut u32) -> Status;
        [PerThread(hipStreamAddCallback)] fn hipStreamAddCallback_spt(
            stream: Stream, callback: StreamCallback, user_data: *mut c_void, flags: u32
        ) -> Status;
        [PerThread(hipEventRecord)] fn hipEventRecord_spt(event: Event, stream: Stream) -> Status;
        [PerThread(hipLaunchCooperativeKernel)] fn hipLaunchCooperativeKernel_spt(
            function: *const c_void, grid_dim: Dim3, block_dim: Dim3, kernel_params: *mut *mut c_void,
            shared_mem_bytes: u32, stream: Stream
        ) -> Status;
        [PerThread(hipLaunchKernel)] fn hipLaunchKernel_spt(
            function_address: *const c_void, num_blocks: Dim3, dim_blocks: Dim3, args: *mut *mut c_void,
            shared_mem_bytes: usize, stream: Stream
        ) -> Status;
        [PerThread(hipGraphLaunch)] fn hipGraphLaunch_spt(graph_exec: GraphExec, stream: Stream) -> Status;
        [PerThread(hipStreamBeginCapture)] fn hipStreamBeginCapture_spt(stream: Stream, mode: u32) -> Status;
        [PerThread(hipStreamEndCapture)] fn hipStreamEndCapture_spt(stream: Stream, graph: *mut Graph) -> Status;
        [PerThread(hipStreamIsCapturing)] fn hipStreamIsCapturing_spt(
            stream: Stream, capture_status: *mut CaptureStatus
        ) -> Status;
        [PerThread(hipStreamGetCaptureInfo)] fn hipStreamGetCaptureInfo_spt(
            stream: Stream, capture_status: *mut CaptureStatus, id: *mut u64
        ) -> Status;
        [PerThread(hipStreamGetCaptureInfo_v2)] fn hipStreamGetCaptureInfo_v2_spt(
            stream: Stream, capture_status_out: *mut CaptureStatus, id_out: *mut u64, graph_out: *mut Graph,
            dependencies_out: *mut *const GraphNode, num_dependencies_out: *mut usize
        ) -> Status;
        [PerThread(hipLaunchHostFunc)] fn hipLaunchHostFunc_spt(
            stream: Stream, function: HostFn, user_data: *mut c_void
        ) -> Status;
        [Inert] fn hipGetStreamDeviceId(stream: Stream) -> i32;
        [NamesMemory] fn hipDrvGraphAddMemsetNode(
            ph_graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            memset_params: *const MemsetParams, ctx: Ctx
        ) -> Status;
        [Harmless] fn hipGraphAddExternalSemaphoresWaitNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *const c_void
        ) -> Status;
        [Harmless] fn hipGraphAddExternalSemaphoresSignalNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *const c_void
        ) -> Status;
        [Harmless] fn hipGraphExternalSemaphoresSignalNodeSetParams(
            node: GraphNode, node_params: *const c_void
        ) -> Status;
        [Harmless] fn hipGraphExternalSemaphoresWaitNodeSetParams(
            node: GraphNode, node_params: *const c_void
        ) -> Status;
        [Harmless] fn hipGraphExternalSemaphoresSignalNodeGetParams(node: GraphNode, params_out: *mut c_void) -> Status;
        [Harmless] fn hipGraphExternalSemaphoresWaitNodeGetParams(node: GraphNode, params_out: *mut c_void) -> Status;
        [GraphUpdate] fn hipGraphExecExternalSemaphoresSignalNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *const c_void
        ) -> Status;
        [GraphUpdate] fn hipGraphExecExternalSemaphoresWaitNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *const c_void
        ) -> Status;
        [Harmless] fn hipGraphAddNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *mut GraphNodeParams
        ) -> Status;
        [Graph] fn hipGraphInstantiateWithParams(
            graph_exec: *mut GraphExec, graph: Graph, instantiate_params: *mut GraphInstantiateParams
        ) -> Status;
        [LastError] fn hipExtGetLastError() -> Status;
        [Inert] fn hipTexRefGetBorderColor(border_color: *mut f32, tex_ref: *const c_void) -> Status;
        [Inert] fn hipTexRefGetArray(array: *mut Handle, tex_ref: *const c_void) -> Status;
        [Lookup] fn hipGetProcAddress(
            symbol: *const c_char, pfn: *mut *mut c_void, hip_version: i32, flags: u64, symbol_status: *mut u32
        ) -> Status;
        [Capture] fn hipStreamBeginCaptureToGraph(
            stream: Stream, graph: Graph, dependencies: *const GraphNode, dependency_data: *const c_void,
            num_dependencies: usize, mode: u32
        ) -> Status;
        [Module] fn hipGetFuncBySymbol(function_ptr: *mut Function, symbol_ptr: *const c_void) -> Status;
        [Context] fn hipSetValidDevices(device_arr: *mut i32, len: i32) -> Status;
        [UnknownOnStream] fn hipMemcpyAtoD(
            dst_device: *mut c_void, src_array: Handle, src_offset: usize, byte_count: usize
        ) -> Status;
        [UnknownOnStream] fn hipMemcpyDtoA(
            dst_array: Handle, dst_offset: usize, src_device: *mut c_void, byte_count: usize
        ) -> Status;
        [UnknownOnStream] fn hipMemcpyAtoA(
            dst_array: Handle, dst_offset: usize, src_array: Handle, src_offset: usize, byte_count: usize
        ) -> Status;
        [UnknownOnStream] fn hipMemcpyAtoHAsync(
            dst_host: *mut c_void, src_array: Handle, src_offset: usize, byte_count: usize, stream: Stream
        ) -> Status;
        [UnknownOnStream] fn hipMemcpyHtoAAsync(
            dst_array: Handle, dst_offset: usize, src_host: *const c_void, byte_count: usize, stream: Stream
        ) -> Status;
        [UnknownOnStream] fn hipMemcpy2DArrayToArray(
            dst: Handle, w_offset_dst: usize, offset_dst: usize, src: Handle, w_offset_src: usize, offset_src: usize,
            width: usize, height: usize, kind: MemcpyKind
        ) -> Status;
        [Harmless] fn hipDrvGraphAddMemFreeNode(
            ph_graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            dptr: *mut c_void
        ) -> Status;
        [GraphUpdate] fn hipDrvGraphExecMemcpyNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, copy_params: *const Memcpy3D, ctx: Ctx
        ) -> Status;
        [GraphUpdate] fn hipDrvGraphExecMemsetNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, memset_params: *const MemsetParams, ctx: Ctx
        ) -> Status;
        [Harmless] fn hipGraphExecGetFlags(graph_exec: GraphExec, flags: *mut u64) -> Status;
        [Harmless] fn hipGraphNodeSetParams(node: GraphNode, node_params: *mut GraphNodeParams) -> Status;
        [GraphUpdate] fn hipGraphExecNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *mut GraphNodeParams
        ) -> Status;
        [Unknown] fn hipExternalMemoryGetMappedMipmappedArray(
            mipmap: *mut Handle, ext_mem: Handle, mipmap_desc: *const c_void
        ) -> Status;
        [Harmless] fn hipDrvGraphMemcpyNodeGetParams(node: GraphNode, node_params: *mut Memcpy3D) -> Status;
        [NamesMemory] fn hipDrvGraphMemcpyNodeSetParams(node: GraphNode, node_params: *const Memcpy3D) -> Status;
        [Allocation] fn hipExtHostAlloc(ptr: *mut *mut c_void, size: usize, flags: u32) -> Status;
        [Inert] fn hipDeviceGetTexture1DLinearMaxWidth(
            max_width_in_elements: *mut usize, fmt_desc: *const ChannelFormatDesc, device: i32
        ) -> Status;
        [Unknown] fn hipStreamBatchMemOp(stream: Stream, count: u32, param_array: *mut c_void, flags: u32) -> Status;
        [NamesMemory] fn hipGraphAddBatchMemOpNode(
            ph_graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *const c_void
        ) -> Status;
        [Harmless] fn hipGraphBatchMemOpNodeGetParams(node: GraphNode, node_params_out: *mut c_void) -> Status;
        [NamesMemory] fn hipGraphBatchMemOpNodeSetParams(node: GraphNode, node_params: *mut c_void) -> Status;
        [GraphUpdate] fn hipGraphExecBatchMemOpNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *const c_void
        ) -> Status;
        [Harmless] fn hipLinkAddData(
            state: Handle, kind: u32, data: *mut c_void, size: usize, name: *const c_char, num_options: u32,
            options: *mut u32, option_values: *mut *mut c_void
        ) -> Status;
        [Harmless] fn hipLinkAddFile(
            state: Handle, kind: u32, path: *const c_char, num_options: u32, options: *mut u32,
            option_values: *mut *mut c_void
        ) -> Status;
        [Harmless] fn hipLinkComplete(state: Handle, hip_bin_out: *mut *mut c_void, size_out: *mut usize) -> Status;
        [TakesMemory] fn hipLinkCreate(
            num_options: u32, options: *mut u32, option_values: *mut *mut c_void, state_out: *mut Handle
        ) -> Status;
        [Harmless] fn hipLinkDestroy(state: Handle) -> Status;
        [Order] fn hipEventRecordWithFlags(event: Event, stream: Stream, flags: u32) -> Status;
        [Launch] fn hipLaunchKernelExC(
            config: *const LaunchConfig, f_ptr: *const c_void, args: *mut *mut c_void
        ) -> Status;
        [Launch] fn hipDrvLaunchKernelEx(
            config: *const DriverLaunchConfig, function: Function, params: *mut *mut c_void, extra: *mut *mut c_void
        ) -> Status;
        [Export] fn hipMemGetHandleForAddressRange(
            handle: *mut c_void, dptr: *mut c_void, size: usize, handle_type: u32, flags: u64
        ) -> Status;
        [Harmless] fn hipModuleGetFunctionCount(count: *mut u32, module: Module) -> Status;
        [Write] fn hipMemsetD2D8(dst: *mut c_void, dst_pitch: usize, value: u8, width: usize, height: usize) -> Status;
        [Write] fn hipMemsetD2D8Async(
            dst: *mut c_void, dst_pitch: usize, value: u8, width: usize, height: usize, stream: Stream
        ) -> Status;
        [Write] fn hipMemsetD2D16(
            dst: *mut c_void, dst_pitch: usize, value: u16, width: usize, height: usize
        ) -> Status;
        [Write] fn hipMemsetD2D16Async(
            dst: *mut c_void, dst_pitch: usize, value: u16, width: usize, height: usize, stream: Stream
        ) -> Status;
        [Write] fn hipMemsetD2D32(
            dst: *mut c_void, dst_pitch: usize, value: u32, width: usize, height: usize
        ) -> Status;
        [Write] fn hipMemsetD2D32Async(
            dst: *mut c_void, dst_pitch: usize, value: u32, width: usize, height: usize, stream: Stream
        ) -> Status;
        [Inert] fn hipStreamGetAttribute(stream: Stream, attr: u32, value_out: *mut c_void) -> Status;
        [Harmless] fn hipStreamSetAttribute(stream: Stream, attr: u32, value: *const c_void) -> Status;
        [Module] fn hipModuleLoadFatBinary(module: *mut Module, fatbin: *const c_void) -> Status;
        [UnknownOnStream] fn hipMemcpyBatchAsync(
            dsts: *mut *mut c_void, srcs: *mut *mut c_void, sizes: *mut usize, count: usize, attrs: *mut c_void,
            attrs_idxs: *mut usize, num_attrs: usize, fail_idx: *mut usize, stream: Stream
        ) -> Status;
        [UnknownOnStream] fn hipMemcpy3DBatchAsync(
            num_ops: usize, op_list: *mut c_void, fail_idx: *mut usize, flags: u64, stream: Stream
        ) -> Status;
        [Unknown] fn hipMemcpy3DPeer(p: *mut c_void) -> Status;
        [Unknown] fn hipMemcpy3DPeerAsync(p: *mut c_void, stream: Stream) -> Status;
        [Lookup] fn hipGetDriverEntryPoint(
            symbol: *const c_char, func_ptr: *mut *mut c_void, flags: u64, status: *mut u32
        ) -> Status;
        [PerThread(hipGetDriverEntryPoint)] fn hipGetDriverEntryPoint_spt(
            symbol: *const c_char, func_ptr: *mut *mut c_void, flags: u64, status: *mut u32
        ) -> Status;
        [Hint] fn hipMemPrefetchAsync_v2(
            dev_ptr: *const c_void, count: usize, location: MemLocation, flags: u32, stream: Stream
        ) -> Status;
        [Allocation] fn hipMemAdvise_v2(
            dev_ptr: *const c_void, count: usize, advice: u32, device: MemLocation
        ) -> Status;
        [Inert] fn hipStreamGetId(stream: Stream, stream_id: *mut u64) -> Status;
        [Module] fn hipLibraryLoadData(
            library: *mut Handle, code: *const c_void, jit_options: *mut u32, jit_options_values: *mut *mut c_void,
            num_jit_options: u32, library_options: *mut u32, library_option_values: *mut *mut c_void,
            num_library_options: u32
        ) -> Status;
        [Module] fn hipLibraryLoadFromFile(
            library: *mut Handle, file_name: *const c_char, jit_options: *mut u32, jit_options_values: *mut *mut c_void,
            num_jit_options: u32, library_options: *mut u32, library_option_values: *mut *mut c_void,
            num_library_options: u32
        ) -> Status;
        [Module] fn hipLibraryUnload(library: Handle) -> Status;
        [Module] fn hipLibraryGetKernel(kernel: *mut Handle, library: Handle, name: *const c_char) -> Status;
        [Harmless] fn hipLibraryGetKernelCount(count: *mut u32, library: Handle) -> Status;
        [Harmless] fn hipStreamCopyAttributes(dst: Stream, src: Stream) -> Status;
        [Harmless] fn hipLibraryEnumerateKernels(kernels: *mut Handle, num_kernels: u32, library: Handle) -> Status;
        [Harmless] fn hipKernelGetLibrary(library: *mut Handle, kernel: Handle) -> Status;
        [Harmless] fn hipKernelGetName(name: *mut *const c_char, kernel: Handle) -> Status;
        [Harmless] fn hipOccupancyAvailableDynamicSMemPerBlock(
            dynamic_smem_size: *mut usize, function: *const c_void, num_blocks: i32, block_size: i32
        ) -> Status;
        [PerThread(hipGetProcAddress)] fn hipGetProcAddress_spt(
            symbol: *const c_char, pfn: *mut *mut c_void, hip_version: i32, flags: u64, symbol_status: *mut u32
        ) -> Status;
        [Harmless] fn hipKernelGetParamInfo(
            kernel: Handle, param_index: usize, param_offset: *mut usize, param_size: *mut usize
        ) -> Status;
        [Inert] fn hipExtDisableLogging() -> Status;
        [Inert] fn hipExtEnableLogging() -> Status;
        [Inert] fn hipExtSetLoggingParams(log_level: usize, log_size: usize, log_mask: usize) -> Status;
        [Harmless] fn hipMemSetMemPool(location: *mut MemLocation, kind: u32, pool: MemPool) -> Status;
        [Harmless] fn hipMemGetMemPool(pool: *mut MemPool, location: *mut MemLocation, kind: u32) -> Status;
        [Harmless] fn hipMipmappedArrayGetMemoryRequirements(
            memory_requirements: *mut c_void, mipmap: Handle, device: i32
        ) -> Status;
        [Harmless] fn hipKernelGetAttribute(pi: *mut i32, attrib: u32, kernel: Handle, dev: i32) -> Status;
        [Harmless] fn hipKernelSetAttribute(attrib: u32, value: i32, kernel: Handle, dev: i32) -> Status;
        [Module] fn hipKernelGetFunction(func: *mut Function, kernel: Handle) -> Status;
        [Unknown] fn hipMemPrefetchBatchAsync(
            dev_ptrs: *mut *mut c_void, sizes: *mut usize, count: usize, prefetch_locs: *mut MemLocation,
            prefetch_loc_idxs: *mut usize, num_prefetch_locs: usize, flags: u64, stream: Stream
        ) -> Status;
        [Harmless] fn hipOccupancyMaxPotentialClusterSize(
            cluster_size: *mut i32, function: *const c_void, config: *const LaunchConfig
        ) -> Status;
        [Harmless] fn hipOccupancyMaxActiveClusters(
            num_clusters: *mut i32, function: *const c_void, launch_config: *const LaunchConfig
        ) -> Status;
        [Unknown] fn hipGreenCtxCreate(ctx: *mut Handle, desc: Handle, device: i32, flags: u32) -> Status;
        [Unknown] fn hipExecutionCtxDestroy(ctx: Handle) -> Status;
        [Unknown] fn hipExecutionCtxStreamCreate(
            stream: *mut Stream, greenctx: Handle, flags: u32, priority: i32
        ) -> Status;
        [Inert] fn hipDeviceGetDevResource(device: i32, resource: *mut c_void, kind: u32) -> Status;
        [Harmless] fn hipDevSmResourceSplitByCount(
            result: *mut c_void, nb_groups: *mut u32, input: *const c_void, remainder: *mut c_void, flags: u32,
            min_count: u32
        ) -> Status;
        [Harmless] fn hipDevSmResourceSplit(
            result: *mut c_void, nb_groups: u32, input: *const c_void, remainder: *mut c_void, flags: u32,
            group_params: *mut c_void
        ) -> Status;
        [Harmless] fn hipDevResourceGenerateDesc(
            ph_desc: *mut Handle, resources: *mut c_void, nb_resources: u32
        ) -> Status;
        [Inert] fn hipDeviceGetExecutionCtx(ctx: *mut Handle, device: i32) -> Status;
        [Unknown] fn hipExecutionCtxGetDevResource(ctx: Handle, resource: *mut c_void, kind: u32) -> Status;
        [Unknown] fn hipExecutionCtxGetDevice(device: *mut i32, ctx: Handle) -> Status;
        [Unknown] fn hipExecutionCtxGetId(ctx: Handle, ctx_id: *mut u64) -> Status;
        [Inert] fn hipStreamGetDevResource(stream: Stream, resource: *mut c_void, kind: u32) -> Status;
        [Unknown] fn hipExecutionCtxRecordEvent(ctx: Handle, event: Event) -> Status;
        [Unknown] fn hipExecutionCtxSynchronize(ctx: Handle) -> Status;
        [Unknown] fn hipExecutionCtxWaitEvent(ctx: Handle, event: Event) -> Status;
        [Harmless] fn hipLibraryGetGlobal(
            dptr: *mut *mut c_void, bytes: *mut usize, library: Handle, name: *const c_char
        ) -> Status;
        [Harmless] fn hipLibraryGetManaged(
            dptr: *mut *mut c_void, bytes: *mut usize, library: Handle, name: *const c_char
        ) -> Status;
        [Unknown] fn hipMemDiscardBatchAsync(
            dev_ptrs: *mut *mut c_void, sizes: *mut usize, count: usize, flags: u64, stream: Stream
        ) -> Status;
        [Unknown] fn hipDrvMemDiscardBatchAsync(
            dptrs: *mut *mut c_void, sizes: *mut usize, count: usize, flags: u64, stream: Stream
        ) -> Status;
        [Unknown] fn hipMemDiscardAndPrefetchBatchAsync(
            dptrs: *mut *mut c_void, sizes: *mut usize, count: usize, prefetch_locs: *mut MemLocation,
            prefetch_loc_idxs: *mut usize, num_prefetch_locs: usize, flags: u64, stream: Stream
        ) -> Status;
        [Unknown] fn hipDrvMemDiscardAndPrefetchBatchAsync(
            dptrs: *mut *mut c_void, sizes: *mut usize, count: usize, prefetch_locs: *mut MemLocation,
            prefetch_loc_idxs: *mut usize, num_prefetch_locs: usize, flags: u64, stream: Stream
        ) -> Status;
    } };
}

pub(crate) use functions;
