//! Every function of HIP's dispatch tables, in slot order, with its signature.

/// Calls the macro `$expand` once, with every function as `fn name(parameter: Type, ...) -> Type;`. The few that return
/// nothing have no arrow. Where the types are used, `hip::*` and `std::ffi::{c_char, c_void}` must be in scope.
///
/// C enums are `u32` unless they have a type here, and structures that nothing here reads are `c_void`.
macro_rules! functions {
    ($expand:ident) => { $expand! {
        // The compiler's table.
        fn __hipPopCallConfiguration(
            grid_dim: *mut Dim3, block_dim: *mut Dim3, shared_mem: *mut usize, stream: *mut Stream
        ) -> Status;
        fn __hipPushCallConfiguration(grid_dim: Dim3, block_dim: Dim3, shared_mem: usize, stream: Stream) -> Status;
        fn __hipRegisterFatBinary(data: *const c_void) -> *mut *mut c_void;
        fn __hipRegisterFunction(
            modules: *mut *mut c_void, host_function: *const c_void, device_function: *mut c_char,
            device_name: *const c_char, thread_limit: u32, tid: *mut Dim3, bid: *mut Dim3, block_dim: *mut Dim3,
            grid_dim: *mut Dim3, w_size: *mut i32
        );
        fn __hipRegisterManagedVar(
            hip_module: *mut c_void, pointer: *mut *mut c_void, init_value: *mut c_void, name: *const c_char,
            size: usize, align: u32
        );
        fn __hipRegisterSurface(
            modules: *mut *mut c_void, var: *mut c_void, host_var: *mut c_char, device_var: *mut c_char, kind: i32,
            ext: i32
        );
        fn __hipRegisterTexture(
            modules: *mut *mut c_void, var: *mut c_void, host_var: *mut c_char, device_var: *mut c_char, kind: i32,
            norm: i32, ext: i32
        );
        fn __hipRegisterVar(
            modules: *mut *mut c_void, var: *mut c_void, host_var: *mut c_char, device_var: *mut c_char, ext: i32,
            size: usize, constant: i32, global: i32
        );
        fn __hipUnregisterFatBinary(modules: *mut *mut c_void);

        // The runtime's table. HIP only ever appends to it.
        fn hipApiName(id: u32) -> *const c_char;
        fn hipArray3DCreate(array: *mut Handle, allocate_array: *const c_void) -> Status;
        fn hipArray3DGetDescriptor(array_descriptor: *mut c_void, array: Handle) -> Status;
        fn hipArrayCreate(handle: *mut Handle, allocate_array: *const c_void) -> Status;
        fn hipArrayDestroy(array: Handle) -> Status;
        fn hipArrayGetDescriptor(array_descriptor: *mut c_void, array: Handle) -> Status;
        fn hipArrayGetInfo(desc: *mut ChannelFormatDesc, extent: *mut Extent, flags: *mut u32, array: Handle) -> Status;
        fn hipBindTexture(
            offset: *mut usize, tex: *const c_void, dev_ptr: *const c_void, desc: *const ChannelFormatDesc, size: usize
        ) -> Status;
        fn hipBindTexture2D(
            offset: *mut usize, tex: *const c_void, dev_ptr: *const c_void, desc: *const ChannelFormatDesc,
            width: usize, height: usize, pitch: usize
        ) -> Status;
        fn hipBindTextureToArray(tex: *const c_void, array: Handle, desc: *const ChannelFormatDesc) -> Status;
        fn hipBindTextureToMipmappedArray(
            tex: *const c_void, mipmapped_array: Handle, desc: *const ChannelFormatDesc
        ) -> Status;
        fn hipChooseDeviceR0600(device: *mut i32, prop: *const DeviceProperties) -> Status;
        fn hipChooseDevice(device: *mut i32, properties: *const DevicePropertiesV5) -> Status;
        fn hipConfigureCall(grid_dim: Dim3, block_dim: Dim3, shared_mem: usize, stream: Stream) -> Status;
        fn hipCreateSurfaceObject(surf_object: *mut Handle, res_desc: *const c_void) -> Status;
        fn hipCreateTextureObject(
            tex_object: *mut Handle, res_desc: *const c_void, tex_desc: *const c_void, res_view_desc: *const c_void
        ) -> Status;
        fn hipCtxCreate(ctx: *mut Ctx, flags: u32, device: i32) -> Status;
        fn hipCtxDestroy(ctx: Ctx) -> Status;
        fn hipCtxDisablePeerAccess(peer_ctx: Ctx) -> Status;
        fn hipCtxEnablePeerAccess(peer_ctx: Ctx, flags: u32) -> Status;
        fn hipCtxGetApiVersion(ctx: Ctx, api_version: *mut u32) -> Status;
        fn hipCtxGetCacheConfig(cache_config: *mut u32) -> Status;
        fn hipCtxGetCurrent(ctx: *mut Ctx) -> Status;
        fn hipCtxGetDevice(device: *mut i32) -> Status;
        fn hipCtxGetFlags(flags: *mut u32) -> Status;
        fn hipCtxGetSharedMemConfig(config: *mut u32) -> Status;
        fn hipCtxPopCurrent(ctx: *mut Ctx) -> Status;
        fn hipCtxPushCurrent(ctx: Ctx) -> Status;
        fn hipCtxSetCacheConfig(cache_config: u32) -> Status;
        fn hipCtxSetCurrent(ctx: Ctx) -> Status;
        fn hipCtxSetSharedMemConfig(config: u32) -> Status;
        fn hipCtxSynchronize() -> Status;
        fn hipDestroyExternalMemory(ext_mem: Handle) -> Status;
        fn hipDestroyExternalSemaphore(ext_sem: Handle) -> Status;
        fn hipDestroySurfaceObject(surface_object: Handle) -> Status;
        fn hipDestroyTextureObject(texture_object: Handle) -> Status;
        fn hipDeviceCanAccessPeer(can_access_peer: *mut i32, device_id: i32, peer_device_id: i32) -> Status;
        fn hipDeviceComputeCapability(major: *mut i32, minor: *mut i32, device: i32) -> Status;
        fn hipDeviceDisablePeerAccess(peer_device_id: i32) -> Status;
        fn hipDeviceEnablePeerAccess(peer_device_id: i32, flags: u32) -> Status;
        fn hipDeviceGet(device: *mut i32, ordinal: i32) -> Status;
        fn hipDeviceGetAttribute(pi: *mut i32, attr: DeviceAttribute, device_id: i32) -> Status;
        fn hipDeviceGetByPCIBusId(device: *mut i32, pci_bus_id: *const c_char) -> Status;
        fn hipDeviceGetCacheConfig(cache_config: *mut u32) -> Status;
        fn hipDeviceGetDefaultMemPool(mem_pool: *mut MemPool, device: i32) -> Status;
        fn hipDeviceGetGraphMemAttribute(device: i32, attr: u32, value: *mut c_void) -> Status;
        fn hipDeviceGetLimit(value: *mut usize, limit: u32) -> Status;
        fn hipDeviceGetMemPool(mem_pool: *mut MemPool, device: i32) -> Status;
        fn hipDeviceGetName(name: *mut c_char, len: i32, device: i32) -> Status;
        fn hipDeviceGetP2PAttribute(value: *mut i32, attr: u32, src_device: i32, dst_device: i32) -> Status;
        fn hipDeviceGetPCIBusId(pci_bus_id: *mut c_char, len: i32, device: i32) -> Status;
        fn hipDeviceGetSharedMemConfig(config: *mut u32) -> Status;
        fn hipDeviceGetStreamPriorityRange(least_priority: *mut i32, greatest_priority: *mut i32) -> Status;
        fn hipDeviceGetUuid(uuid: *mut [u8; 16], device: i32) -> Status;
        fn hipDeviceGraphMemTrim(device: i32) -> Status;
        fn hipDevicePrimaryCtxGetState(dev: i32, flags: *mut u32, active: *mut i32) -> Status;
        fn hipDevicePrimaryCtxRelease(dev: i32) -> Status;
        fn hipDevicePrimaryCtxReset(dev: i32) -> Status;
        fn hipDevicePrimaryCtxRetain(pctx: *mut Ctx, dev: i32) -> Status;
        fn hipDevicePrimaryCtxSetFlags(dev: i32, flags: u32) -> Status;
        fn hipDeviceReset() -> Status;
        fn hipDeviceSetCacheConfig(cache_config: u32) -> Status;
        fn hipDeviceSetGraphMemAttribute(device: i32, attr: u32, value: *mut c_void) -> Status;
        fn hipDeviceSetLimit(limit: u32, value: usize) -> Status;
        fn hipDeviceSetMemPool(device: i32, mem_pool: MemPool) -> Status;
        fn hipDeviceSetSharedMemConfig(config: u32) -> Status;
        fn hipDeviceSynchronize() -> Status;
        fn hipDeviceTotalMem(bytes: *mut usize, device: i32) -> Status;
        fn hipDriverGetVersion(driver_version: *mut i32) -> Status;
        fn hipDrvGetErrorName(hip_error: Status, error_string: *mut *const c_char) -> Status;
        fn hipDrvGetErrorString(hip_error: Status, error_string: *mut *const c_char) -> Status;
        fn hipDrvGraphAddMemcpyNode(
            ph_graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            copy_params: *const Memcpy3D, ctx: Ctx
        ) -> Status;
        fn hipDrvMemcpy2DUnaligned(copy: *const Memcpy2D) -> Status;
        fn hipDrvMemcpy3D(copy: *const Memcpy3D) -> Status;
        fn hipDrvMemcpy3DAsync(copy: *const Memcpy3D, stream: Stream) -> Status;
        fn hipDrvPointerGetAttributes(
            num_attributes: u32, attributes: *mut u32, data: *mut *mut c_void, ptr: *mut c_void
        ) -> Status;
        fn hipEventCreate(event: *mut Event) -> Status;
        fn hipEventCreateWithFlags(event: *mut Event, flags: u32) -> Status;
        fn hipEventDestroy(event: Event) -> Status;
        fn hipEventElapsedTime(ms: *mut f32, start: Event, stop: Event) -> Status;
        fn hipEventQuery(event: Event) -> Status;
        fn hipEventRecord(event: Event, stream: Stream) -> Status;
        fn hipEventSynchronize(event: Event) -> Status;
        fn hipExtGetLinkTypeAndHopCount(device1: i32, device2: i32, linktype: *mut u32, hopcount: *mut u32) -> Status;
        fn hipExtLaunchKernel(
            function_address: *const c_void, num_blocks: Dim3, dim_blocks: Dim3, args: *mut *mut c_void,
            shared_mem_bytes: usize, stream: Stream, start_event: Event, stop_event: Event, flags: i32
        ) -> Status;
        fn hipExtLaunchMultiKernelMultiDevice(
            launch_params_list: *mut LaunchParams, num_devices: i32, flags: u32
        ) -> Status;
        fn hipExtMallocWithFlags(ptr: *mut *mut c_void, size_bytes: usize, flags: u32) -> Status;
        fn hipExtStreamCreateWithCUMask(stream: *mut Stream, cu_mask_size: u32, cu_mask: *const u32) -> Status;
        fn hipExtStreamGetCUMask(stream: Stream, cu_mask_size: u32, cu_mask: *mut u32) -> Status;
        fn hipExternalMemoryGetMappedBuffer(
            dev_ptr: *mut *mut c_void, ext_mem: Handle, buffer_desc: *const c_void
        ) -> Status;
        fn hipFree(ptr: *mut c_void) -> Status;
        fn hipFreeArray(array: Handle) -> Status;
        fn hipFreeAsync(dev_ptr: *mut c_void, stream: Stream) -> Status;
        fn hipFreeHost(ptr: *mut c_void) -> Status;
        fn hipFreeMipmappedArray(mipmapped_array: Handle) -> Status;
        fn hipFuncGetAttribute(value: *mut i32, attrib: u32, hfunc: Function) -> Status;
        fn hipFuncGetAttributes(attr: *mut FuncAttributes, func: *const c_void) -> Status;
        fn hipFuncSetAttribute(func: *const c_void, attr: u32, value: i32) -> Status;
        fn hipFuncSetCacheConfig(func: *const c_void, config: u32) -> Status;
        fn hipFuncSetSharedMemConfig(func: *const c_void, config: u32) -> Status;
        fn hipGLGetDevices(
            hip_device_count: *mut u32, hip_devices: *mut i32, hip_device_count: u32, device_list: u32
        ) -> Status;
        fn hipGetChannelDesc(desc: *mut ChannelFormatDesc, array: Handle) -> Status;
        fn hipGetDevice(device_id: *mut i32) -> Status;
        fn hipGetDeviceCount(count: *mut i32) -> Status;
        fn hipGetDeviceFlags(flags: *mut u32) -> Status;
        fn hipGetDevicePropertiesR0600(prop: *mut DeviceProperties, device: i32) -> Status;
        fn hipGetDeviceProperties(prop: *mut DevicePropertiesV5, device: i32) -> Status;
        fn hipGetErrorName(hip_error: Status) -> *const c_char;
        fn hipGetErrorString(hip_error: Status) -> *const c_char;
        fn hipGetLastError() -> Status;
        fn hipGetMipmappedArrayLevel(level_array: *mut Handle, mipmapped_array: Handle, level: u32) -> Status;
        fn hipGetSymbolAddress(dev_ptr: *mut *mut c_void, symbol: *const c_void) -> Status;
        fn hipGetSymbolSize(size: *mut usize, symbol: *const c_void) -> Status;
        fn hipGetTextureAlignmentOffset(offset: *mut usize, texref: *const c_void) -> Status;
        fn hipGetTextureObjectResourceDesc(res_desc: *mut c_void, texture_object: Handle) -> Status;
        fn hipGetTextureObjectResourceViewDesc(res_view_desc: *mut c_void, texture_object: Handle) -> Status;
        fn hipGetTextureObjectTextureDesc(tex_desc: *mut c_void, texture_object: Handle) -> Status;
        fn hipGetTextureReference(texref: *mut *const c_void, symbol: *const c_void) -> Status;
        fn hipGraphAddChildGraphNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            child_graph: Graph
        ) -> Status;
        fn hipGraphAddDependencies(
            graph: Graph, from: *const GraphNode, to: *const GraphNode, num_dependencies: usize
        ) -> Status;
        fn hipGraphAddEmptyNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize
        ) -> Status;
        fn hipGraphAddEventRecordNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            event: Event
        ) -> Status;
        fn hipGraphAddEventWaitNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            event: Event
        ) -> Status;
        fn hipGraphAddHostNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *const HostNodeParams
        ) -> Status;
        fn hipGraphAddKernelNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *const KernelNodeParams
        ) -> Status;
        fn hipGraphAddMemAllocNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *mut MemAllocNodeParams
        ) -> Status;
        fn hipGraphAddMemFreeNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            dev_ptr: *mut c_void
        ) -> Status;
        fn hipGraphAddMemcpyNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            copy_params: *const Memcpy3DParms
        ) -> Status;
        fn hipGraphAddMemcpyNode1D(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            dst: *mut c_void, src: *const c_void, count: usize, kind: MemcpyKind
        ) -> Status;
        fn hipGraphAddMemcpyNodeFromSymbol(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            dst: *mut c_void, symbol: *const c_void, count: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        fn hipGraphAddMemcpyNodeToSymbol(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            symbol: *const c_void, src: *const c_void, count: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        fn hipGraphAddMemsetNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            memset_params: *const MemsetParams
        ) -> Status;
        fn hipGraphChildGraphNodeGetGraph(node: GraphNode, graph: *mut Graph) -> Status;
        fn hipGraphClone(graph_clone: *mut Graph, original_graph: Graph) -> Status;
        fn hipGraphCreate(graph: *mut Graph, flags: u32) -> Status;
        fn hipGraphDebugDotPrint(graph: Graph, path: *const c_char, flags: u32) -> Status;
        fn hipGraphDestroy(graph: Graph) -> Status;
        fn hipGraphDestroyNode(node: GraphNode) -> Status;
        fn hipGraphEventRecordNodeGetEvent(node: GraphNode, event_out: *mut Event) -> Status;
        fn hipGraphEventRecordNodeSetEvent(node: GraphNode, event: Event) -> Status;
        fn hipGraphEventWaitNodeGetEvent(node: GraphNode, event_out: *mut Event) -> Status;
        fn hipGraphEventWaitNodeSetEvent(node: GraphNode, event: Event) -> Status;
        fn hipGraphExecChildGraphNodeSetParams(graph_exec: GraphExec, node: GraphNode, child_graph: Graph) -> Status;
        fn hipGraphExecDestroy(graph_exec: GraphExec) -> Status;
        fn hipGraphExecEventRecordNodeSetEvent(graph_exec: GraphExec, node: GraphNode, event: Event) -> Status;
        fn hipGraphExecEventWaitNodeSetEvent(graph_exec: GraphExec, node: GraphNode, event: Event) -> Status;
        fn hipGraphExecHostNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *const HostNodeParams
        ) -> Status;
        fn hipGraphExecKernelNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *const KernelNodeParams
        ) -> Status;
        fn hipGraphExecMemcpyNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *mut Memcpy3DParms
        ) -> Status;
        fn hipGraphExecMemcpyNodeSetParams1D(
            graph_exec: GraphExec, node: GraphNode, dst: *mut c_void, src: *const c_void, count: usize, kind: MemcpyKind
        ) -> Status;
        fn hipGraphExecMemcpyNodeSetParamsFromSymbol(
            graph_exec: GraphExec, node: GraphNode, dst: *mut c_void, symbol: *const c_void, count: usize,
            offset: usize, kind: MemcpyKind
        ) -> Status;
        fn hipGraphExecMemcpyNodeSetParamsToSymbol(
            graph_exec: GraphExec, node: GraphNode, symbol: *const c_void, src: *const c_void, count: usize,
            offset: usize, kind: MemcpyKind
        ) -> Status;
        fn hipGraphExecMemsetNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *const MemsetParams
        ) -> Status;
        fn hipGraphExecUpdate(
            graph_exec: GraphExec, graph: Graph, error_node_out: *mut GraphNode, update_result_out: *mut u32
        ) -> Status;
        fn hipGraphGetEdges(graph: Graph, from: *mut GraphNode, to: *mut GraphNode, num_edges: *mut usize) -> Status;
        fn hipGraphGetNodes(graph: Graph, nodes: *mut GraphNode, num_nodes: *mut usize) -> Status;
        fn hipGraphGetRootNodes(graph: Graph, root_nodes: *mut GraphNode, num_root_nodes: *mut usize) -> Status;
        fn hipGraphHostNodeGetParams(node: GraphNode, node_params: *mut HostNodeParams) -> Status;
        fn hipGraphHostNodeSetParams(node: GraphNode, node_params: *const HostNodeParams) -> Status;
        fn hipGraphInstantiate(
            graph_exec: *mut GraphExec, graph: Graph, error_node: *mut GraphNode, log_buffer: *mut c_char,
            buffer_size: usize
        ) -> Status;
        fn hipGraphInstantiateWithFlags(graph_exec: *mut GraphExec, graph: Graph, flags: u64) -> Status;
        fn hipGraphKernelNodeCopyAttributes(src: GraphNode, dst: GraphNode) -> Status;
        fn hipGraphKernelNodeGetAttribute(node: GraphNode, attr: u32, value: *mut c_void) -> Status;
        fn hipGraphKernelNodeGetParams(node: GraphNode, node_params: *mut KernelNodeParams) -> Status;
        fn hipGraphKernelNodeSetAttribute(node: GraphNode, attr: u32, value: *const c_void) -> Status;
        fn hipGraphKernelNodeSetParams(node: GraphNode, node_params: *const KernelNodeParams) -> Status;
        fn hipGraphLaunch(graph_exec: GraphExec, stream: Stream) -> Status;
        fn hipGraphMemAllocNodeGetParams(node: GraphNode, node_params: *mut MemAllocNodeParams) -> Status;
        fn hipGraphMemFreeNodeGetParams(node: GraphNode, dev_ptr: *mut c_void) -> Status;
        fn hipGraphMemcpyNodeGetParams(node: GraphNode, node_params: *mut Memcpy3DParms) -> Status;
        fn hipGraphMemcpyNodeSetParams(node: GraphNode, node_params: *const Memcpy3DParms) -> Status;
        fn hipGraphMemcpyNodeSetParams1D(
            node: GraphNode, dst: *mut c_void, src: *const c_void, count: usize, kind: MemcpyKind
        ) -> Status;
        fn hipGraphMemcpyNodeSetParamsFromSymbol(
            node: GraphNode, dst: *mut c_void, symbol: *const c_void, count: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        fn hipGraphMemcpyNodeSetParamsToSymbol(
            node: GraphNode, symbol: *const c_void, src: *const c_void, count: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        fn hipGraphMemsetNodeGetParams(node: GraphNode, node_params: *mut MemsetParams) -> Status;
        fn hipGraphMemsetNodeSetParams(node: GraphNode, node_params: *const MemsetParams) -> Status;
        fn hipGraphNodeFindInClone(node: *mut GraphNode, original_node: GraphNode, cloned_graph: Graph) -> Status;
        fn hipGraphNodeGetDependencies(
            node: GraphNode, dependencies: *mut GraphNode, num_dependencies: *mut usize
        ) -> Status;
        fn hipGraphNodeGetDependentNodes(
            node: GraphNode, dependent_nodes: *mut GraphNode, num_dependent_nodes: *mut usize
        ) -> Status;
        fn hipGraphNodeGetEnabled(graph_exec: GraphExec, node: GraphNode, is_enabled: *mut u32) -> Status;
        fn hipGraphNodeGetType(node: GraphNode, kind: *mut u32) -> Status;
        fn hipGraphNodeSetEnabled(graph_exec: GraphExec, node: GraphNode, is_enabled: u32) -> Status;
        fn hipGraphReleaseUserObject(graph: Graph, object: Handle, count: u32) -> Status;
        fn hipGraphRemoveDependencies(
            graph: Graph, from: *const GraphNode, to: *const GraphNode, num_dependencies: usize
        ) -> Status;
        fn hipGraphRetainUserObject(graph: Graph, object: Handle, count: u32, flags: u32) -> Status;
        fn hipGraphUpload(graph_exec: GraphExec, stream: Stream) -> Status;
        fn hipGraphicsGLRegisterBuffer(resource: *mut *mut c_void, buffer: u32, flags: u32) -> Status;
        fn hipGraphicsGLRegisterImage(resource: *mut *mut c_void, image: u32, target: u32, flags: u32) -> Status;
        fn hipGraphicsMapResources(count: i32, resources: *mut Handle, stream: Stream) -> Status;
        fn hipGraphicsResourceGetMappedPointer(dev_ptr: *mut *mut c_void, size: *mut usize, resource: Handle) -> Status;
        fn hipGraphicsSubResourceGetMappedArray(
            array: *mut Handle, resource: Handle, array_index: u32, mip_level: u32
        ) -> Status;
        fn hipGraphicsUnmapResources(count: i32, resources: *mut Handle, stream: Stream) -> Status;
        fn hipGraphicsUnregisterResource(resource: Handle) -> Status;
        fn hipHostAlloc(ptr: *mut *mut c_void, size: usize, flags: u32) -> Status;
        fn hipHostFree(ptr: *mut c_void) -> Status;
        fn hipHostGetDevicePointer(dev_ptr: *mut *mut c_void, hst_ptr: *mut c_void, flags: u32) -> Status;
        fn hipHostGetFlags(flags_ptr: *mut u32, host_ptr: *mut c_void) -> Status;
        fn hipHostMalloc(ptr: *mut *mut c_void, size: usize, flags: u32) -> Status;
        fn hipHostRegister(host_ptr: *mut c_void, size_bytes: usize, flags: u32) -> Status;
        fn hipHostUnregister(host_ptr: *mut c_void) -> Status;
        fn hipImportExternalMemory(ext_mem_out: *mut Handle, mem_handle_desc: *const c_void) -> Status;
        fn hipImportExternalSemaphore(ext_sem_out: *mut Handle, sem_handle_desc: *const c_void) -> Status;
        fn hipInit(flags: u32) -> Status;
        fn hipIpcCloseMemHandle(dev_ptr: *mut c_void) -> Status;
        fn hipIpcGetEventHandle(handle: *mut IpcHandle, event: Event) -> Status;
        fn hipIpcGetMemHandle(handle: *mut IpcHandle, dev_ptr: *mut c_void) -> Status;
        fn hipIpcOpenEventHandle(event: *mut Event, handle: IpcHandle) -> Status;
        fn hipIpcOpenMemHandle(dev_ptr: *mut *mut c_void, handle: IpcHandle, flags: u32) -> Status;
        fn hipKernelNameRef(function: Function) -> *const c_char;
        fn hipKernelNameRefByPtr(host_function: *const c_void, stream: Stream) -> *const c_char;
        fn hipLaunchByPtr(func: *const c_void) -> Status;
        fn hipLaunchCooperativeKernel(
            function: *const c_void, grid_dim: Dim3, block_dim_x: Dim3, kernel_params: *mut *mut c_void,
            shared_mem_bytes: u32, stream: Stream
        ) -> Status;
        fn hipLaunchCooperativeKernelMultiDevice(
            launch_params_list: *mut LaunchParams, num_devices: i32, flags: u32
        ) -> Status;
        fn hipLaunchHostFunc(stream: Stream, function: HostFn, user_data: *mut c_void) -> Status;
        fn hipLaunchKernel(
            function_address: *const c_void, num_blocks: Dim3, dim_blocks: Dim3, args: *mut *mut c_void,
            shared_mem_bytes: usize, stream: Stream
        ) -> Status;
        fn hipMalloc(ptr: *mut *mut c_void, size: usize) -> Status;
        fn hipMalloc3D(pitched_dev_ptr: *mut PitchedPtr, extent: Extent) -> Status;
        fn hipMalloc3DArray(array: *mut Handle, desc: *const ChannelFormatDesc, extent: Extent, flags: u32) -> Status;
        fn hipMallocArray(
            array: *mut Handle, desc: *const ChannelFormatDesc, width: usize, height: usize, flags: u32
        ) -> Status;
        fn hipMallocAsync(dev_ptr: *mut *mut c_void, size: usize, stream: Stream) -> Status;
        fn hipMallocFromPoolAsync(dev_ptr: *mut *mut c_void, size: usize, mem_pool: MemPool, stream: Stream) -> Status;
        fn hipMallocHost(ptr: *mut *mut c_void, size: usize) -> Status;
        fn hipMallocManaged(dev_ptr: *mut *mut c_void, size: usize, flags: u32) -> Status;
        fn hipMallocMipmappedArray(
            mipmapped_array: *mut Handle, desc: *const ChannelFormatDesc, extent: Extent, num_levels: u32, flags: u32
        ) -> Status;
        fn hipMallocPitch(ptr: *mut *mut c_void, pitch: *mut usize, width: usize, height: usize) -> Status;
        fn hipMemAddressFree(dev_ptr: *mut c_void, size: usize) -> Status;
        fn hipMemAddressReserve(
            ptr: *mut *mut c_void, size: usize, alignment: usize, addr: *mut c_void, flags: u64
        ) -> Status;
        fn hipMemAdvise(dev_ptr: *const c_void, count: usize, advice: u32, device: i32) -> Status;
        fn hipMemAllocHost(ptr: *mut *mut c_void, size: usize) -> Status;
        fn hipMemAllocPitch(
            dptr: *mut *mut c_void, pitch: *mut usize, width_in_bytes: usize, height: usize, element_size_bytes: u32
        ) -> Status;
        fn hipMemCreate(handle: *mut Handle, size: usize, prop: *const c_void, flags: u64) -> Status;
        fn hipMemExportToShareableHandle(
            shareable_handle: *mut c_void, handle: Handle, handle_type: u32, flags: u64
        ) -> Status;
        fn hipMemGetAccess(flags: *mut u64, location: *const MemLocation, ptr: *mut c_void) -> Status;
        fn hipMemGetAddressRange(pbase: *mut *mut c_void, psize: *mut usize, dptr: *mut c_void) -> Status;
        fn hipMemGetAllocationGranularity(granularity: *mut usize, prop: *const c_void, option: u32) -> Status;
        fn hipMemGetAllocationPropertiesFromHandle(prop: *mut c_void, handle: Handle) -> Status;
        fn hipMemGetInfo(free: *mut usize, total: *mut usize) -> Status;
        fn hipMemImportFromShareableHandle(handle: *mut Handle, os_handle: *mut c_void, sh_handle_type: u32) -> Status;
        fn hipMemMap(ptr: *mut c_void, size: usize, offset: usize, handle: Handle, flags: u64) -> Status;
        fn hipMemMapArrayAsync(map_info_list: *mut c_void, count: u32, stream: Stream) -> Status;
        fn hipMemPoolCreate(mem_pool: *mut MemPool, pool_props: *const MemPoolProps) -> Status;
        fn hipMemPoolDestroy(mem_pool: MemPool) -> Status;
        fn hipMemPoolExportPointer(export_data: *mut c_void, dev_ptr: *mut c_void) -> Status;
        fn hipMemPoolExportToShareableHandle(
            shared_handle: *mut c_void, mem_pool: MemPool, handle_type: u32, flags: u32
        ) -> Status;
        fn hipMemPoolGetAccess(flags: *mut u32, mem_pool: MemPool, location: *mut MemLocation) -> Status;
        fn hipMemPoolGetAttribute(mem_pool: MemPool, attr: u32, value: *mut c_void) -> Status;
        fn hipMemPoolImportFromShareableHandle(
            mem_pool: *mut MemPool, shared_handle: *mut c_void, handle_type: u32, flags: u32
        ) -> Status;
        fn hipMemPoolImportPointer(dev_ptr: *mut *mut c_void, mem_pool: MemPool, export_data: *mut c_void) -> Status;
        fn hipMemPoolSetAccess(mem_pool: MemPool, desc_list: *const c_void, count: usize) -> Status;
        fn hipMemPoolSetAttribute(mem_pool: MemPool, attr: u32, value: *mut c_void) -> Status;
        fn hipMemPoolTrimTo(mem_pool: MemPool, min_bytes_to_hold: usize) -> Status;
        fn hipMemPrefetchAsync(dev_ptr: *const c_void, count: usize, device: i32, stream: Stream) -> Status;
        fn hipMemPtrGetInfo(ptr: *mut c_void, size: *mut usize) -> Status;
        fn hipMemRangeGetAttribute(
            data: *mut c_void, data_size: usize, attribute: u32, dev_ptr: *const c_void, count: usize
        ) -> Status;
        fn hipMemRangeGetAttributes(
            data: *mut *mut c_void, data_sizes: *mut usize, attributes: *mut u32, num_attributes: usize,
            dev_ptr: *const c_void, count: usize
        ) -> Status;
        fn hipMemRelease(handle: Handle) -> Status;
        fn hipMemRetainAllocationHandle(handle: *mut Handle, addr: *mut c_void) -> Status;
        fn hipMemSetAccess(ptr: *mut c_void, size: usize, desc: *const c_void, count: usize) -> Status;
        fn hipMemUnmap(ptr: *mut c_void, size: usize) -> Status;
        fn hipMemcpy(dst: *mut c_void, src: *const c_void, size_bytes: usize, kind: MemcpyKind) -> Status;
        fn hipMemcpy2D(
            dst: *mut c_void, dpitch: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind
        ) -> Status;
        fn hipMemcpy2DAsync(
            dst: *mut c_void, dpitch: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind, stream: Stream
        ) -> Status;
        fn hipMemcpy2DFromArray(
            dst: *mut c_void, dpitch: usize, src: Handle, w_offset: usize, offset: usize, width: usize, height: usize,
            kind: MemcpyKind
        ) -> Status;
        fn hipMemcpy2DFromArrayAsync(
            dst: *mut c_void, dpitch: usize, src: Handle, w_offset: usize, offset: usize, width: usize, height: usize,
            kind: MemcpyKind, stream: Stream
        ) -> Status;
        fn hipMemcpy2DToArray(
            dst: Handle, w_offset: usize, offset: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind
        ) -> Status;
        fn hipMemcpy2DToArrayAsync(
            dst: Handle, w_offset: usize, offset: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind, stream: Stream
        ) -> Status;
        fn hipMemcpy3D(p: *const Memcpy3DParms) -> Status;
        fn hipMemcpy3DAsync(p: *const Memcpy3DParms, stream: Stream) -> Status;
        fn hipMemcpyAsync(
            dst: *mut c_void, src: *const c_void, size_bytes: usize, kind: MemcpyKind, stream: Stream
        ) -> Status;
        fn hipMemcpyAtoH(dst: *mut c_void, src_array: Handle, src_offset: usize, count: usize) -> Status;
        fn hipMemcpyDtoD(dst: *mut c_void, src: *mut c_void, size_bytes: usize) -> Status;
        fn hipMemcpyDtoDAsync(dst: *mut c_void, src: *mut c_void, size_bytes: usize, stream: Stream) -> Status;
        fn hipMemcpyDtoH(dst: *mut c_void, src: *mut c_void, size_bytes: usize) -> Status;
        fn hipMemcpyDtoHAsync(dst: *mut c_void, src: *mut c_void, size_bytes: usize, stream: Stream) -> Status;
        fn hipMemcpyFromArray(
            dst: *mut c_void, src_array: Handle, w_offset: usize, offset: usize, count: usize, kind: MemcpyKind
        ) -> Status;
        fn hipMemcpyFromSymbol(
            dst: *mut c_void, symbol: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        fn hipMemcpyFromSymbolAsync(
            dst: *mut c_void, symbol: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind, stream: Stream
        ) -> Status;
        fn hipMemcpyHtoA(dst_array: Handle, dst_offset: usize, src_host: *const c_void, count: usize) -> Status;
        fn hipMemcpyHtoD(dst: *mut c_void, src: *const c_void, size_bytes: usize) -> Status;
        fn hipMemcpyHtoDAsync(dst: *mut c_void, src: *const c_void, size_bytes: usize, stream: Stream) -> Status;
        fn hipMemcpyParam2D(copy: *const Memcpy2D) -> Status;
        fn hipMemcpyParam2DAsync(copy: *const Memcpy2D, stream: Stream) -> Status;
        fn hipMemcpyPeer(
            dst: *mut c_void, dst_device_id: i32, src: *const c_void, src_device_id: i32, size_bytes: usize
        ) -> Status;
        fn hipMemcpyPeerAsync(
            dst: *mut c_void, dst_device_id: i32, src: *const c_void, src_device: i32, size_bytes: usize, stream: Stream
        ) -> Status;
        fn hipMemcpyToArray(
            dst: Handle, w_offset: usize, offset: usize, src: *const c_void, count: usize, kind: MemcpyKind
        ) -> Status;
        fn hipMemcpyToSymbol(
            symbol: *const c_void, src: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        fn hipMemcpyToSymbolAsync(
            symbol: *const c_void, src: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind,
            stream: Stream
        ) -> Status;
        fn hipMemcpyWithStream(
            dst: *mut c_void, src: *const c_void, size_bytes: usize, kind: MemcpyKind, stream: Stream
        ) -> Status;
        fn hipMemset(dst: *mut c_void, value: i32, size_bytes: usize) -> Status;
        fn hipMemset2D(dst: *mut c_void, pitch: usize, value: i32, width: usize, height: usize) -> Status;
        fn hipMemset2DAsync(
            dst: *mut c_void, pitch: usize, value: i32, width: usize, height: usize, stream: Stream
        ) -> Status;
        fn hipMemset3D(pitched_dev_ptr: PitchedPtr, value: i32, extent: Extent) -> Status;
        fn hipMemset3DAsync(pitched_dev_ptr: PitchedPtr, value: i32, extent: Extent, stream: Stream) -> Status;
        fn hipMemsetAsync(dst: *mut c_void, value: i32, size_bytes: usize, stream: Stream) -> Status;
        fn hipMemsetD16(dest: *mut c_void, value: u16, count: usize) -> Status;
        fn hipMemsetD16Async(dest: *mut c_void, value: u16, count: usize, stream: Stream) -> Status;
        fn hipMemsetD32(dest: *mut c_void, value: i32, count: usize) -> Status;
        fn hipMemsetD32Async(dst: *mut c_void, value: i32, count: usize, stream: Stream) -> Status;
        fn hipMemsetD8(dest: *mut c_void, value: u8, count: usize) -> Status;
        fn hipMemsetD8Async(dest: *mut c_void, value: u8, count: usize, stream: Stream) -> Status;
        fn hipMipmappedArrayCreate(
            handle: *mut Handle, mipmapped_array_desc: *mut c_void, num_mipmap_levels: u32
        ) -> Status;
        fn hipMipmappedArrayDestroy(mipmapped_array: Handle) -> Status;
        fn hipMipmappedArrayGetLevel(level_array: *mut Handle, mip_mapped_array: Handle, level: u32) -> Status;
        fn hipModuleGetFunction(function: *mut Function, module: Module, kname: *const c_char) -> Status;
        fn hipModuleGetGlobal(dptr: *mut *mut c_void, bytes: *mut usize, hmod: Module, name: *const c_char) -> Status;
        fn hipModuleGetTexRef(tex_ref: *mut *mut c_void, hmod: Module, name: *const c_char) -> Status;
        fn hipModuleLaunchCooperativeKernel(
            function: Function, grid_dim_x: u32, grid_dim_y: u32, grid_dim_z: u32, block_dim_x: u32, block_dim_y: u32,
            block_dim_z: u32, shared_mem_bytes: u32, stream: Stream, kernel_params: *mut *mut c_void
        ) -> Status;
        fn hipModuleLaunchCooperativeKernelMultiDevice(
            launch_params_list: *mut FunctionLaunchParams, num_devices: u32, flags: u32
        ) -> Status;
        fn hipModuleLaunchKernel(
            function: Function, grid_dim_x: u32, grid_dim_y: u32, grid_dim_z: u32, block_dim_x: u32, block_dim_y: u32,
            block_dim_z: u32, shared_mem_bytes: u32, stream: Stream, kernel_params: *mut *mut c_void,
            extra: *mut *mut c_void
        ) -> Status;
        fn hipModuleLoad(module: *mut Module, fname: *const c_char) -> Status;
        fn hipModuleLoadData(module: *mut Module, image: *const c_void) -> Status;
        fn hipModuleLoadDataEx(
            module: *mut Module, image: *const c_void, num_options: u32, options: *mut u32,
            option_values: *mut *mut c_void
        ) -> Status;
        fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
            num_blocks: *mut i32, function: Function, block_size: i32, dyn_shared_mem_per_blk: usize
        ) -> Status;
        fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            num_blocks: *mut i32, function: Function, block_size: i32, dyn_shared_mem_per_blk: usize, flags: u32
        ) -> Status;
        fn hipModuleOccupancyMaxPotentialBlockSize(
            grid_size: *mut i32, block_size: *mut i32, function: Function, dyn_shared_mem_per_blk: usize,
            block_size_limit: i32
        ) -> Status;
        fn hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
            grid_size: *mut i32, block_size: *mut i32, function: Function, dyn_shared_mem_per_blk: usize,
            block_size_limit: i32, flags: u32
        ) -> Status;
        fn hipModuleUnload(module: Module) -> Status;
        fn hipOccupancyMaxActiveBlocksPerMultiprocessor(
            num_blocks: *mut i32, function: *const c_void, block_size: i32, dyn_shared_mem_per_blk: usize
        ) -> Status;
        fn hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            num_blocks: *mut i32, function: *const c_void, block_size: i32, dyn_shared_mem_per_blk: usize, flags: u32
        ) -> Status;
        fn hipOccupancyMaxPotentialBlockSize(
            grid_size: *mut i32, block_size: *mut i32, function: *const c_void, dyn_shared_mem_per_blk: usize,
            block_size_limit: i32
        ) -> Status;
        fn hipPeekAtLastError() -> Status;
        fn hipPointerGetAttribute(data: *mut c_void, attribute: u32, ptr: *mut c_void) -> Status;
        fn hipPointerGetAttributes(attributes: *mut PointerAttributes, ptr: *const c_void) -> Status;
        fn hipPointerSetAttribute(value: *const c_void, attribute: u32, ptr: *mut c_void) -> Status;
        fn hipProfilerStart() -> Status;
        fn hipProfilerStop() -> Status;
        fn hipRuntimeGetVersion(runtime_version: *mut i32) -> Status;
        fn hipSetDevice(device_id: i32) -> Status;
        fn hipSetDeviceFlags(flags: u32) -> Status;
        fn hipSetupArgument(arg: *const c_void, size: usize, offset: usize) -> Status;
        fn hipSignalExternalSemaphoresAsync(
            ext_sem_array: *const Handle, params_array: *const c_void, num_ext_sems: u32, stream: Stream
        ) -> Status;
        fn hipStreamAddCallback(stream: Stream, callback: StreamCallback, user_data: *mut c_void, flags: u32) -> Status;
        fn hipStreamAttachMemAsync(stream: Stream, dev_ptr: *mut c_void, length: usize, flags: u32) -> Status;
        fn hipStreamBeginCapture(stream: Stream, mode: u32) -> Status;
        fn hipStreamCreate(stream: *mut Stream) -> Status;
        fn hipStreamCreateWithFlags(stream: *mut Stream, flags: u32) -> Status;
        fn hipStreamCreateWithPriority(stream: *mut Stream, flags: u32, priority: i32) -> Status;
        fn hipStreamDestroy(stream: Stream) -> Status;
        fn hipStreamEndCapture(stream: Stream, graph: *mut Graph) -> Status;
        fn hipStreamGetCaptureInfo(stream: Stream, capture_status: *mut CaptureStatus, id: *mut u64) -> Status;
        fn hipStreamGetCaptureInfo_v2(
            stream: Stream, capture_status_out: *mut CaptureStatus, id_out: *mut u64, graph_out: *mut Graph,
            dependencies_out: *mut *const GraphNode, num_dependencies_out: *mut usize
        ) -> Status;
        fn hipStreamGetDevice(stream: Stream, device: *mut i32) -> Status;
        fn hipStreamGetFlags(stream: Stream, flags: *mut u32) -> Status;
        fn hipStreamGetPriority(stream: Stream, priority: *mut i32) -> Status;
        fn hipStreamIsCapturing(stream: Stream, capture_status: *mut CaptureStatus) -> Status;
        fn hipStreamQuery(stream: Stream) -> Status;
        fn hipStreamSynchronize(stream: Stream) -> Status;
        fn hipStreamUpdateCaptureDependencies(
            stream: Stream, dependencies: *mut GraphNode, num_dependencies: usize, flags: u32
        ) -> Status;
        fn hipStreamWaitEvent(stream: Stream, event: Event, flags: u32) -> Status;
        fn hipStreamWaitValue32(stream: Stream, ptr: *mut c_void, value: u32, flags: u32, mask: u32) -> Status;
        fn hipStreamWaitValue64(stream: Stream, ptr: *mut c_void, value: u64, flags: u32, mask: u64) -> Status;
        fn hipStreamWriteValue32(stream: Stream, ptr: *mut c_void, value: u32, flags: u32) -> Status;
        fn hipStreamWriteValue64(stream: Stream, ptr: *mut c_void, value: u64, flags: u32) -> Status;
        fn hipTexObjectCreate(
            tex_object: *mut Handle, res_desc: *const c_void, tex_desc: *const c_void, res_view_desc: *const c_void
        ) -> Status;
        fn hipTexObjectDestroy(tex_object: Handle) -> Status;
        fn hipTexObjectGetResourceDesc(res_desc: *mut c_void, tex_object: Handle) -> Status;
        fn hipTexObjectGetResourceViewDesc(res_view_desc: *mut c_void, tex_object: Handle) -> Status;
        fn hipTexObjectGetTextureDesc(tex_desc: *mut c_void, tex_object: Handle) -> Status;
        fn hipTexRefGetAddress(dev_ptr: *mut *mut c_void, tex_ref: *const c_void) -> Status;
        fn hipTexRefGetAddressMode(pam: *mut u32, tex_ref: *const c_void, dim: i32) -> Status;
        fn hipTexRefGetFilterMode(pfm: *mut u32, tex_ref: *const c_void) -> Status;
        fn hipTexRefGetFlags(flags: *mut u32, tex_ref: *const c_void) -> Status;
        fn hipTexRefGetFormat(format: *mut u32, num_channels: *mut i32, tex_ref: *const c_void) -> Status;
        fn hipTexRefGetMaxAnisotropy(pmax_ansio: *mut i32, tex_ref: *const c_void) -> Status;
        fn hipTexRefGetMipMappedArray(array: *mut Handle, tex_ref: *const c_void) -> Status;
        fn hipTexRefGetMipmapFilterMode(pfm: *mut u32, tex_ref: *const c_void) -> Status;
        fn hipTexRefGetMipmapLevelBias(pbias: *mut f32, tex_ref: *const c_void) -> Status;
        fn hipTexRefGetMipmapLevelClamp(
            pmin_mipmap_level_clamp: *mut f32, pmax_mipmap_level_clamp: *mut f32, tex_ref: *const c_void
        ) -> Status;
        fn hipTexRefSetAddress(
            byte_offset: *mut usize, tex_ref: *mut c_void, dptr: *mut c_void, bytes: usize
        ) -> Status;
        fn hipTexRefSetAddress2D(tex_ref: *mut c_void, desc: *const c_void, dptr: *mut c_void, pitch: usize) -> Status;
        fn hipTexRefSetAddressMode(tex_ref: *mut c_void, dim: i32, am: u32) -> Status;
        fn hipTexRefSetArray(tex: *mut c_void, array: Handle, flags: u32) -> Status;
        fn hipTexRefSetBorderColor(tex_ref: *mut c_void, border_color: *mut f32) -> Status;
        fn hipTexRefSetFilterMode(tex_ref: *mut c_void, fm: u32) -> Status;
        fn hipTexRefSetFlags(tex_ref: *mut c_void, flags: u32) -> Status;
        fn hipTexRefSetFormat(tex_ref: *mut c_void, fmt: u32, num_packed_components: i32) -> Status;
        fn hipTexRefSetMaxAnisotropy(tex_ref: *mut c_void, max_aniso: u32) -> Status;
        fn hipTexRefSetMipmapFilterMode(tex_ref: *mut c_void, fm: u32) -> Status;
        fn hipTexRefSetMipmapLevelBias(tex_ref: *mut c_void, bias: f32) -> Status;
        fn hipTexRefSetMipmapLevelClamp(
            tex_ref: *mut c_void, min_mip_map_level_clamp: f32, max_mip_map_level_clamp: f32
        ) -> Status;
        fn hipTexRefSetMipmappedArray(tex_ref: *mut c_void, mipmapped_array: *mut c_void, flags: u32) -> Status;
        fn hipThreadExchangeStreamCaptureMode(mode: *mut u32) -> Status;
        fn hipUnbindTexture(tex: *const c_void) -> Status;
        fn hipUserObjectCreate(
            object_out: *mut Handle, ptr: *mut c_void, destroy: HostFn, initial_refcount: u32, flags: u32
        ) -> Status;
        fn hipUserObjectRelease(object: Handle, count: u32) -> Status;
        fn hipUserObjectRetain(object: Handle, count: u32) -> Status;
        fn hipWaitExternalSemaphoresAsync(
            ext_sem_array: *const Handle, params_array: *const c_void, num_ext_sems: u32, stream: Stream
        ) -> Status;
        fn hipCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, function: u32) -> ChannelFormatDesc;
        fn hipExtModuleLaunchKernel(
            function: Function, global_work_size_x: u32, global_work_size_y: u32, global_work_size_z: u32,
            local_work_size_x: u32, local_work_size_y: u32, local_work_size_z: u32, shared_mem_bytes: usize,
            stream: Stream, kernel_params: *mut *mut c_void, extra: *mut *mut c_void, start_event: Event,
            stop_event: Event, flags: u32
        ) -> Status;
        fn hipHccModuleLaunchKernel(
            function: Function, global_work_size_x: u32, global_work_size_y: u32, global_work_size_z: u32,
            local_work_size_x: u32, local_work_size_y: u32, local_work_size_z: u32, shared_mem_bytes: usize,
            stream: Stream, kernel_params: *mut *mut c_void, extra: *mut *mut c_void, start_event: Event,
            stop_event: Event
        ) -> Status;
        fn hipMemcpy_spt(dst: *mut c_void, src: *const c_void, size_bytes: usize, kind: MemcpyKind) -> Status;
        fn hipMemcpyToSymbol_spt(
            symbol: *const c_void, src: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        fn hipMemcpyFromSymbol_spt(
            dst: *mut c_void, symbol: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind
        ) -> Status;
        fn hipMemcpy2D_spt(
            dst: *mut c_void, dpitch: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind
        ) -> Status;
        fn hipMemcpy2DFromArray_spt(
            dst: *mut c_void, dpitch: usize, src: Handle, w_offset: usize, offset: usize, width: usize, height: usize,
            kind: MemcpyKind
        ) -> Status;
        fn hipMemcpy3D_spt(p: *const Memcpy3DParms) -> Status;
        fn hipMemset_spt(dst: *mut c_void, value: i32, size_bytes: usize) -> Status;
        fn hipMemsetAsync_spt(dst: *mut c_void, value: i32, size_bytes: usize, stream: Stream) -> Status;
        fn hipMemset2D_spt(dst: *mut c_void, pitch: usize, value: i32, width: usize, height: usize) -> Status;
        fn hipMemset2DAsync_spt(
            dst: *mut c_void, pitch: usize, value: i32, width: usize, height: usize, stream: Stream
        ) -> Status;
        fn hipMemset3DAsync_spt(pitched_dev_ptr: PitchedPtr, value: i32, extent: Extent, stream: Stream) -> Status;
        fn hipMemset3D_spt(pitched_dev_ptr: PitchedPtr, value: i32, extent: Extent) -> Status;
        fn hipMemcpyAsync_spt(
            dst: *mut c_void, src: *const c_void, size_bytes: usize, kind: MemcpyKind, stream: Stream
        ) -> Status;
        fn hipMemcpy3DAsync_spt(p: *const Memcpy3DParms, stream: Stream) -> Status;
        fn hipMemcpy2DAsync_spt(
            dst: *mut c_void, dpitch: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind, stream: Stream
        ) -> Status;
        fn hipMemcpyFromSymbolAsync_spt(
            dst: *mut c_void, symbol: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind, stream: Stream
        ) -> Status;
        fn hipMemcpyToSymbolAsync_spt(
            symbol: *const c_void, src: *const c_void, size_bytes: usize, offset: usize, kind: MemcpyKind,
            stream: Stream
        ) -> Status;
        fn hipMemcpyFromArray_spt(
            dst: *mut c_void, src: Handle, w_offset_src: usize, offset: usize, count: usize, kind: MemcpyKind
        ) -> Status;
        fn hipMemcpy2DToArray_spt(
            dst: Handle, w_offset: usize, offset: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind
        ) -> Status;
        fn hipMemcpy2DFromArrayAsync_spt(
            dst: *mut c_void, dpitch: usize, src: Handle, w_offset_src: usize, offset_src: usize, width: usize,
            height: usize, kind: MemcpyKind, stream: Stream
        ) -> Status;
        fn hipMemcpy2DToArrayAsync_spt(
            dst: Handle, w_offset: usize, offset: usize, src: *const c_void, spitch: usize, width: usize, height: usize,
            kind: MemcpyKind, stream: Stream
        ) -> Status;
        fn hipStreamQuery_spt(stream: Stream) -> Status;
        fn hipStreamSynchronize_spt(stream: Stream) -> Status;
        fn hipStreamGetPriority_spt(stream: Stream, priority: *mut i32) -> Status;
        fn hipStreamWaitEvent_spt(stream: Stream, event: Event, flags: u32) -> Status;
        fn hipStreamGetFlags_spt(stream: Stream, flags: *mut u32) -> Status;
        fn hipStreamAddCallback_spt(
            stream: Stream, callback: StreamCallback, user_data: *mut c_void, flags: u32
        ) -> Status;
        fn hipEventRecord_spt(event: Event, stream: Stream) -> Status;
        fn hipLaunchCooperativeKernel_spt(
            function: *const c_void, grid_dim: Dim3, block_dim: Dim3, kernel_params: *mut *mut c_void,
            shared_mem_bytes: u32, stream: Stream
        ) -> Status;
        fn hipLaunchKernel_spt(
            function_address: *const c_void, num_blocks: Dim3, dim_blocks: Dim3, args: *mut *mut c_void,
            shared_mem_bytes: usize, stream: Stream
        ) -> Status;
        fn hipGraphLaunch_spt(graph_exec: GraphExec, stream: Stream) -> Status;
        fn hipStreamBeginCapture_spt(stream: Stream, mode: u32) -> Status;
        fn hipStreamEndCapture_spt(stream: Stream, graph: *mut Graph) -> Status;
        fn hipStreamIsCapturing_spt(stream: Stream, capture_status: *mut CaptureStatus) -> Status;
        fn hipStreamGetCaptureInfo_spt(stream: Stream, capture_status: *mut CaptureStatus, id: *mut u64) -> Status;
        fn hipStreamGetCaptureInfo_v2_spt(
            stream: Stream, capture_status_out: *mut CaptureStatus, id_out: *mut u64, graph_out: *mut Graph,
            dependencies_out: *mut *const GraphNode, num_dependencies_out: *mut usize
        ) -> Status;
        fn hipLaunchHostFunc_spt(stream: Stream, function: HostFn, user_data: *mut c_void) -> Status;
        fn hipGetStreamDeviceId(stream: Stream) -> i32;
        fn hipDrvGraphAddMemsetNode(
            ph_graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            memset_params: *const MemsetParams, ctx: Ctx
        ) -> Status;
        fn hipGraphAddExternalSemaphoresWaitNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *const c_void
        ) -> Status;
        fn hipGraphAddExternalSemaphoresSignalNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *const c_void
        ) -> Status;
        fn hipGraphExternalSemaphoresSignalNodeSetParams(node: GraphNode, node_params: *const c_void) -> Status;
        fn hipGraphExternalSemaphoresWaitNodeSetParams(node: GraphNode, node_params: *const c_void) -> Status;
        fn hipGraphExternalSemaphoresSignalNodeGetParams(node: GraphNode, params_out: *mut c_void) -> Status;
        fn hipGraphExternalSemaphoresWaitNodeGetParams(node: GraphNode, params_out: *mut c_void) -> Status;
        fn hipGraphExecExternalSemaphoresSignalNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *const c_void
        ) -> Status;
        fn hipGraphExecExternalSemaphoresWaitNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *const c_void
        ) -> Status;
        fn hipGraphAddNode(
            graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *mut GraphNodeParams
        ) -> Status;
        fn hipGraphInstantiateWithParams(
            graph_exec: *mut GraphExec, graph: Graph, instantiate_params: *mut GraphInstantiateParams
        ) -> Status;
        fn hipExtGetLastError() -> Status;
        fn hipTexRefGetBorderColor(border_color: *mut f32, tex_ref: *const c_void) -> Status;
        fn hipTexRefGetArray(array: *mut Handle, tex_ref: *const c_void) -> Status;
        fn hipGetProcAddress(
            symbol: *const c_char, pfn: *mut *mut c_void, hip_version: i32, flags: u64, symbol_status: *mut u32
        ) -> Status;
        fn hipStreamBeginCaptureToGraph(
            stream: Stream, graph: Graph, dependencies: *const GraphNode, dependency_data: *const c_void,
            num_dependencies: usize, mode: u32
        ) -> Status;
        fn hipGetFuncBySymbol(function_ptr: *mut Function, symbol_ptr: *const c_void) -> Status;
        fn hipSetValidDevices(device_arr: *mut i32, len: i32) -> Status;
        fn hipMemcpyAtoD(dst_device: *mut c_void, src_array: Handle, src_offset: usize, byte_count: usize) -> Status;
        fn hipMemcpyDtoA(dst_array: Handle, dst_offset: usize, src_device: *mut c_void, byte_count: usize) -> Status;
        fn hipMemcpyAtoA(
            dst_array: Handle, dst_offset: usize, src_array: Handle, src_offset: usize, byte_count: usize
        ) -> Status;
        fn hipMemcpyAtoHAsync(
            dst_host: *mut c_void, src_array: Handle, src_offset: usize, byte_count: usize, stream: Stream
        ) -> Status;
        fn hipMemcpyHtoAAsync(
            dst_array: Handle, dst_offset: usize, src_host: *const c_void, byte_count: usize, stream: Stream
        ) -> Status;
        fn hipMemcpy2DArrayToArray(
            dst: Handle, w_offset_dst: usize, offset_dst: usize, src: Handle, w_offset_src: usize, offset_src: usize,
            width: usize, height: usize, kind: MemcpyKind
        ) -> Status;
        fn hipDrvGraphAddMemFreeNode(
            ph_graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            dptr: *mut c_void
        ) -> Status;
        fn hipDrvGraphExecMemcpyNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, copy_params: *const Memcpy3D, ctx: Ctx
        ) -> Status;
        fn hipDrvGraphExecMemsetNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, memset_params: *const MemsetParams, ctx: Ctx
        ) -> Status;
        fn hipGraphExecGetFlags(graph_exec: GraphExec, flags: *mut u64) -> Status;
        fn hipGraphNodeSetParams(node: GraphNode, node_params: *mut GraphNodeParams) -> Status;
        fn hipGraphExecNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *mut GraphNodeParams
        ) -> Status;
        fn hipExternalMemoryGetMappedMipmappedArray(
            mipmap: *mut Handle, ext_mem: Handle, mipmap_desc: *const c_void
        ) -> Status;
        fn hipDrvGraphMemcpyNodeGetParams(node: GraphNode, node_params: *mut Memcpy3D) -> Status;
        fn hipDrvGraphMemcpyNodeSetParams(node: GraphNode, node_params: *const Memcpy3D) -> Status;
        fn hipExtHostAlloc(ptr: *mut *mut c_void, size: usize, flags: u32) -> Status;
        fn hipDeviceGetTexture1DLinearMaxWidth(
            max_width_in_elements: *mut usize, fmt_desc: *const ChannelFormatDesc, device: i32
        ) -> Status;
        fn hipStreamBatchMemOp(stream: Stream, count: u32, param_array: *mut c_void, flags: u32) -> Status;
        fn hipGraphAddBatchMemOpNode(
            ph_graph_node: *mut GraphNode, graph: Graph, dependencies: *const GraphNode, num_dependencies: usize,
            node_params: *const c_void
        ) -> Status;
        fn hipGraphBatchMemOpNodeGetParams(node: GraphNode, node_params_out: *mut c_void) -> Status;
        fn hipGraphBatchMemOpNodeSetParams(node: GraphNode, node_params: *mut c_void) -> Status;
        fn hipGraphExecBatchMemOpNodeSetParams(
            graph_exec: GraphExec, node: GraphNode, node_params: *const c_void
        ) -> Status;
        fn hipLinkAddData(
            state: Handle, kind: u32, data: *mut c_void, size: usize, name: *const c_char, num_options: u32,
            options: *mut u32, option_values: *mut *mut c_void
        ) -> Status;
        fn hipLinkAddFile(
            state: Handle, kind: u32, path: *const c_char, num_options: u32, options: *mut u32,
            option_values: *mut *mut c_void
        ) -> Status;
        fn hipLinkComplete(state: Handle, hip_bin_out: *mut *mut c_void, size_out: *mut usize) -> Status;
        fn hipLinkCreate(
            num_options: u32, options: *mut u32, option_values: *mut *mut c_void, state_out: *mut Handle
        ) -> Status;
        fn hipLinkDestroy(state: Handle) -> Status;
        fn hipEventRecordWithFlags(event: Event, stream: Stream, flags: u32) -> Status;
        fn hipLaunchKernelExC(config: *const LaunchConfig, f_ptr: *const c_void, args: *mut *mut c_void) -> Status;
        fn hipDrvLaunchKernelEx(
            config: *const DriverLaunchConfig, function: Function, params: *mut *mut c_void, extra: *mut *mut c_void
        ) -> Status;
        fn hipMemGetHandleForAddressRange(
            handle: *mut c_void, dptr: *mut c_void, size: usize, handle_type: u32, flags: u64
        ) -> Status;
        fn hipModuleGetFunctionCount(count: *mut u32, module: Module) -> Status;
        fn hipMemsetD2D8(dst: *mut c_void, dst_pitch: usize, value: u8, width: usize, height: usize) -> Status;
        fn hipMemsetD2D8Async(
            dst: *mut c_void, dst_pitch: usize, value: u8, width: usize, height: usize, stream: Stream
        ) -> Status;
        fn hipMemsetD2D16(dst: *mut c_void, dst_pitch: usize, value: u16, width: usize, height: usize) -> Status;
        fn hipMemsetD2D16Async(
            dst: *mut c_void, dst_pitch: usize, value: u16, width: usize, height: usize, stream: Stream
        ) -> Status;
        fn hipMemsetD2D32(dst: *mut c_void, dst_pitch: usize, value: u32, width: usize, height: usize) -> Status;
        fn hipMemsetD2D32Async(
            dst: *mut c_void, dst_pitch: usize, value: u32, width: usize, height: usize, stream: Stream
        ) -> Status;
        fn hipStreamGetAttribute(stream: Stream, attr: u32, value_out: *mut c_void) -> Status;
        fn hipStreamSetAttribute(stream: Stream, attr: u32, value: *const c_void) -> Status;
        fn hipModuleLoadFatBinary(module: *mut Module, fatbin: *const c_void) -> Status;
        fn hipMemcpyBatchAsync(
            dsts: *mut *mut c_void, srcs: *mut *mut c_void, sizes: *mut usize, count: usize, attrs: *mut c_void,
            attrs_idxs: *mut usize, num_attrs: usize, fail_idx: *mut usize, stream: Stream
        ) -> Status;
        fn hipMemcpy3DBatchAsync(
            num_ops: usize, op_list: *mut c_void, fail_idx: *mut usize, flags: u64, stream: Stream
        ) -> Status;
        fn hipMemcpy3DPeer(p: *mut c_void) -> Status;
        fn hipMemcpy3DPeerAsync(p: *mut c_void, stream: Stream) -> Status;
        fn hipGetDriverEntryPoint(
            symbol: *const c_char, func_ptr: *mut *mut c_void, flags: u64, status: *mut u32
        ) -> Status;
        fn hipGetDriverEntryPoint_spt(
            symbol: *const c_char, func_ptr: *mut *mut c_void, flags: u64, status: *mut u32
        ) -> Status;
        fn hipMemPrefetchAsync_v2(
            dev_ptr: *const c_void, count: usize, location: MemLocation, flags: u32, stream: Stream
        ) -> Status;
        fn hipMemAdvise_v2(dev_ptr: *const c_void, count: usize, advice: u32, device: MemLocation) -> Status;
        fn hipStreamGetId(stream: Stream, stream_id: *mut u64) -> Status;
        fn hipLibraryLoadData(
            library: *mut Handle, code: *const c_void, jit_options: *mut u32, jit_options_values: *mut *mut c_void,
            num_jit_options: u32, library_options: *mut u32, library_option_values: *mut *mut c_void,
            num_library_options: u32
        ) -> Status;
        fn hipLibraryLoadFromFile(
            library: *mut Handle, file_name: *const c_char, jit_options: *mut u32, jit_options_values: *mut *mut c_void,
            num_jit_options: u32, library_options: *mut u32, library_option_values: *mut *mut c_void,
            num_library_options: u32
        ) -> Status;
        fn hipLibraryUnload(library: Handle) -> Status;
        fn hipLibraryGetKernel(kernel: *mut Handle, library: Handle, name: *const c_char) -> Status;
        fn hipLibraryGetKernelCount(count: *mut u32, library: Handle) -> Status;
        fn hipStreamCopyAttributes(dst: Stream, src: Stream) -> Status;
        fn hipLibraryEnumerateKernels(kernels: *mut Handle, num_kernels: u32, library: Handle) -> Status;
        fn hipKernelGetLibrary(library: *mut Handle, kernel: Handle) -> Status;
        fn hipKernelGetName(name: *mut *const c_char, kernel: Handle) -> Status;
        fn hipOccupancyAvailableDynamicSMemPerBlock(
            dynamic_smem_size: *mut usize, function: *const c_void, num_blocks: i32, block_size: i32
        ) -> Status;
        fn hipGetProcAddress_spt(
            symbol: *const c_char, pfn: *mut *mut c_void, hip_version: i32, flags: u64, symbol_status: *mut u32
        ) -> Status;
        fn hipKernelGetParamInfo(
            kernel: Handle, param_index: usize, param_offset: *mut usize, param_size: *mut usize
        ) -> Status;
        fn hipExtDisableLogging() -> Status;
        fn hipExtEnableLogging() -> Status;
        fn hipExtSetLoggingParams(log_level: usize, log_size: usize, log_mask: usize) -> Status;
        fn hipMemSetMemPool(location: *mut MemLocation, kind: u32, pool: MemPool) -> Status;
        fn hipMemGetMemPool(pool: *mut MemPool, location: *mut MemLocation, kind: u32) -> Status;
        fn hipMipmappedArrayGetMemoryRequirements(
            memory_requirements: *mut c_void, mipmap: Handle, device: i32
        ) -> Status;
        fn hipKernelGetAttribute(pi: *mut i32, attrib: u32, kernel: Handle, dev: i32) -> Status;
        fn hipKernelSetAttribute(attrib: u32, value: i32, kernel: Handle, dev: i32) -> Status;
        fn hipKernelGetFunction(func: *mut Function, kernel: Handle) -> Status;
        fn hipMemPrefetchBatchAsync(
            dev_ptrs: *mut *mut c_void, sizes: *mut usize, count: usize, prefetch_locs: *mut MemLocation,
            prefetch_loc_idxs: *mut usize, num_prefetch_locs: usize, flags: u64, stream: Stream
        ) -> Status;
        fn hipOccupancyMaxPotentialClusterSize(
            cluster_size: *mut i32, function: *const c_void, config: *const LaunchConfig
        ) -> Status;
        fn hipOccupancyMaxActiveClusters(
            num_clusters: *mut i32, function: *const c_void, launch_config: *const LaunchConfig
        ) -> Status;
        fn hipGreenCtxCreate(ctx: *mut Handle, desc: Handle, device: i32, flags: u32) -> Status;
        fn hipExecutionCtxDestroy(ctx: Handle) -> Status;
        fn hipExecutionCtxStreamCreate(stream: *mut Stream, greenctx: Handle, flags: u32, priority: i32) -> Status;
        fn hipDeviceGetDevResource(device: i32, resource: *mut c_void, kind: u32) -> Status;
        fn hipDevSmResourceSplitByCount(
            result: *mut c_void, nb_groups: *mut u32, input: *const c_void, remainder: *mut c_void, flags: u32,
            min_count: u32
        ) -> Status;
        fn hipDevSmResourceSplit(
            result: *mut c_void, nb_groups: u32, input: *const c_void, remainder: *mut c_void, flags: u32,
            group_params: *mut c_void
        ) -> Status;
        fn hipDevResourceGenerateDesc(ph_desc: *mut Handle, resources: *mut c_void, nb_resources: u32) -> Status;
        fn hipDeviceGetExecutionCtx(ctx: *mut Handle, device: i32) -> Status;
        fn hipExecutionCtxGetDevResource(ctx: Handle, resource: *mut c_void, kind: u32) -> Status;
        fn hipExecutionCtxGetDevice(device: *mut i32, ctx: Handle) -> Status;
        fn hipExecutionCtxGetId(ctx: Handle, ctx_id: *mut u64) -> Status;
        fn hipStreamGetDevResource(stream: Stream, resource: *mut c_void, kind: u32) -> Status;
        fn hipExecutionCtxRecordEvent(ctx: Handle, event: Event) -> Status;
        fn hipExecutionCtxSynchronize(ctx: Handle) -> Status;
        fn hipExecutionCtxWaitEvent(ctx: Handle, event: Event) -> Status;
        fn hipLibraryGetGlobal(
            dptr: *mut *mut c_void, bytes: *mut usize, library: Handle, name: *const c_char
        ) -> Status;
        fn hipLibraryGetManaged(
            dptr: *mut *mut c_void, bytes: *mut usize, library: Handle, name: *const c_char
        ) -> Status;
        fn hipMemDiscardBatchAsync(
            dev_ptrs: *mut *mut c_void, sizes: *mut usize, count: usize, flags: u64, stream: Stream
        ) -> Status;
        fn hipDrvMemDiscardBatchAsync(
            dptrs: *mut *mut c_void, sizes: *mut usize, count: usize, flags: u64, stream: Stream
        ) -> Status;
        fn hipMemDiscardAndPrefetchBatchAsync(
            dptrs: *mut *mut c_void, sizes: *mut usize, count: usize, prefetch_locs: *mut MemLocation,
            prefetch_loc_idxs: *mut usize, num_prefetch_locs: usize, flags: u64, stream: Stream
        ) -> Status;
        fn hipDrvMemDiscardAndPrefetchBatchAsync(
            dptrs: *mut *mut c_void, sizes: *mut usize, count: usize, prefetch_locs: *mut MemLocation,
            prefetch_loc_idxs: *mut usize, num_prefetch_locs: usize, flags: u64, stream: Stream
        ) -> Status;
    } };
}

pub(crate) use functions;
