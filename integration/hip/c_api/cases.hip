// Mirrored buffers through the C++ header, under ordinary launches.
#include <hip/hip_ext.h>

#include <hipskip.hpp>
#include <numeric>
#include <thread>

#include "case.h"

using hipskip::Buffer;

extern "C" int library_sum(hipStream_t stream, const int* x, int n);
extern "C" void library_scale_batched(hipStream_t stream, int* const* batch, int count, int factor, int n);

constexpr int N = 1000, BYTES = N * sizeof(int);

__global__ void assign(const int* x, int* y, int add, int n) {
    if (THREAD_INDEX < n) y[THREAD_INDEX] = x[THREAD_INDEX] + add;
}

struct Pair {
    int n;
    const int* x;
    int* y;
};

__global__ void negate(Pair pair) {
    if (THREAD_INDEX < pair.n) pair.y[THREAD_INDEX] = -pair.x[THREAD_INDEX];
}

template <class Body> __global__ void for_each(int n, Body body) {
    if (THREAD_INDEX < n) body(THREAD_INDEX);
}

__device__ int* remembered;
__global__ void remember(int* pointer) { remembered = pointer; }
__global__ void increment_remembered() { remembered[threadIdx.x]++; }
__global__ void number_everything(int* y) { y[blockIdx.x * 64 + threadIdx.x] = 1; }

static Buffer<int> counting(int from = 0) {
    Buffer<int> buffer(N);
    auto values = buffer.overwrite();
    std::iota(values.begin(), values.end(), from);
    return buffer;
}

static bool has_moved(uint64_t up, uint64_t down) {
    return hipskip::statistics().uploaded_bytes == up && hipskip::statistics().downloaded_bytes == down;
}

template <class Body> static bool throws(hipskip_status status, const char* text, Body body) {
    try {
        body();
    } catch (const hipskip::Error& error) {
        return error.status() == status && std::string(error.what()).find(text) != std::string::npos;
    }
    return false;
}

// A pointer cannot be taken from a guard that is about to close.
template <class Guard, class = void> constexpr bool gives_data = false;
template <class Guard> constexpr bool gives_data<Guard, std::void_t<decltype(std::declval<Guard>().data())>> = true;
template <class Guard, class = void> constexpr bool gives_begin = false;
template <class Guard> constexpr bool gives_begin<Guard, std::void_t<decltype(std::declval<Guard>().begin())>> = true;
static_assert(gives_data<hipskip::Guard<int>&> && !gives_data<hipskip::Guard<int>>);
static_assert(gives_begin<hipskip::Guard<int>&> && !gives_begin<hipskip::Guard<int>>);
static_assert(gives_data<hipskip::StridedGuard<int>&> && !gives_data<hipskip::StridedGuard<int>>);

// Made before main and destroyed after it.
static Buffer<int> global(N);

static const std::map<std::string, void (*)()> cases = {
    {"plain_launch", [] {
        Buffer<int> x = counting(), y = counting(5);
        for (int add = 0; add < 3; add++) assign<<<OVER(N)>>>(x.device(), y.device(), add, N);
        EXPECT(y.read(10, 2)[1] == 13 && x.read()[10] == 10 && has_moved(BYTES, 8));
        EXPECT(hipskip::decisions().find("assign") != std::string::npos);
    }},
    {"launch_in_any_order", [] {
        Buffer<int> x = counting(), y = counting(5);
        hipExtLaunchKernelGGL(assign, dim3(4), dim3(256), 0, nullptr, nullptr, nullptr, hipExtAnyOrderLaunch,
                              static_cast<const int*>(x.device()), y.device(), 1, N);
        EXPECT(y.read(10, 1)[0] == 11 && has_moved(BYTES, 4));
    }},
    {"struct_and_lambda", [] {
        Buffer<int> x = counting(), y = counting(5), z = counting(9);
        negate<<<OVER(N)>>>(Pair{N, x.device(), y.device()});
        const int* in = y.device();
        int* out = z.device() + 100;
        for_each<<<OVER(50)>>>(50, [=] __device__(int i) { out[i] = 2 * in[i]; });
        std::vector<int> all = z.to_vector();
        EXPECT(all[99] == 108 && all[103] == -6 && all[150] == 159 && x.read()[4] == 4 && has_moved(BYTES, 200));
    }},
    {"streams_are_ordered_by_their_buffers", [] {
        hipStream_t a, b;
        HIP(hipStreamCreateWithFlags(&a, hipStreamNonBlocking));
        HIP(hipStreamCreateWithFlags(&b, hipStreamNonBlocking));
        Buffer<int> x = counting(), y(N);
        assign<<<OVER(N), 0, a>>>(x.device(), y.device(), 1, N);
        assign<<<OVER(N), 0, b>>>(y.device(), x.device(), 1, N);
        HIP(hipStreamDestroy(b));
        std::thread([&] { assign<<<OVER(N), 0, hipStreamPerThread>>>(x.device(), y.device(), 1, N); }).join();
        EXPECT(y.read()[7] == 10);
    }},
    {"library_calls", [] {
        Buffer<int> x = counting(), y = counting(5), untouched = counting();
        EXPECT(library_sum(nullptr, x.device(), N) == N * (N - 1) / 2 && has_moved(BYTES, 0));
        Buffer<int*> mirrored_table{x.device(), y.device()};
        library_scale_batched(nullptr, mirrored_table.device(), 2, 2, N);
        EXPECT(x.read()[3] == 6 && y.read()[3] == 16);
        int** plain_table = device_array<int*>(2);
        upload(plain_table, {x.device(), y.device()});
        x.write()[3] = 100;
        library_scale_batched(nullptr, plain_table, 2, 3, N);
        EXPECT(x.read()[3] == 300 && y.read()[3] == 48 && untouched.read()[3] == 3);
    }},
    {"pointer_kept_in_a_variable", [] {
        Buffer<int> x = counting(), y = counting(5);
        remember<<<1, 1>>>(x.device());
        for (int round = 0; round < 3; round++) {
            x.write(2, 1)[0] += 10;
            increment_remembered<<<1, 64>>>();
        }
        int* pointer = y.device();
        HIP(hipMemcpyToSymbol(static_cast<const void*>(&remembered), &pointer, sizeof pointer));
        increment_remembered<<<1, 64>>>();
        EXPECT(x.read()[2] == 35 && y.read()[2] == 8);
    }},
    {"partial_last_block", [] {
        Buffer<int> y = counting(5);
        hipFunction_t function;
        int* pointer = y.device();
        void* values[] = {&pointer};
        HIP(hipGetFuncBySymbol(&function, reinterpret_cast<const void*>(number_everything)));
        HIP(hipExtModuleLaunchKernel(function, 100, 1, 1, 64, 1, 1, 0, nullptr, values, nullptr));
        EXPECT(y.read()[99] == 1 && y.read()[100] == 105);
    }},
    {"graph_built_from_nodes", [] {
        Buffer<int> x = counting(), y(N);
        const int* in = x.device();
        int *out = y.device(), add = 4, n = N;
        void* values[] = {&in, &out, &add, &n};
        hipKernelNodeParams node{dim3(256), nullptr, reinterpret_cast<void*>(assign), dim3(4), values, 0};
        hipGraph_t graph;
        hipGraphNode_t added;
        hipGraphExec_t executable;
        HIP(hipGraphCreate(&graph, 0));
        HIP(hipGraphAddKernelNode(&added, graph, nullptr, 0, &node));
        HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
        for (int round = 0; round < 3; round++) {
            x.write()[1] = round;
            HIP(hipGraphLaunch(executable, nullptr));
            EXPECT(y.read()[1] == round + 4);
        }
    }},
    {"an_unchecked_refusal_fails_the_next_guard", [] {
        Buffer<int> x = counting(), y(N);
        y.set_name("y");
        {
            auto still_open = y.write();
            assign<<<OVER(N)>>>(x.device(), y.device(), 1, N);
        }
        auto read = [&] { (void)y.read(); };
        std::thread([&] { EXPECT(throws(HIPSKIP_STATUS_EARLIER_FAILURE, "buffer `y`", read)); }).join();
        EXPECT(throws(HIPSKIP_STATUS_EARLIER_FAILURE, "write guard", read));
        assign<<<OVER(N)>>>(x.device(), y.device(), 1, N);
        EXPECT(y.read()[1] == 2);
    }},
    {"a_checked_refusal_does_not", [] {
        Buffer<int> x = counting(), y(N);
        auto open = y.write();
        assign<<<OVER(N)>>>(x.device(), y.device(), 1, N);
        EXPECT(hipGetLastError() == hipErrorIllegalState);
        open.close();
        assign<<<OVER(N)>>>(x.device(), y.device(), 1, N);
        EXPECT(y.read()[1] == 2 && open.size() == 0);
    }},
    {"a_launch_that_hip_refuses_changes_nothing", [] {
        Buffer<int> x = counting(), y = counting(5);
        assign<<<1, 4096>>>(x.device(), y.device(), 1, N);
        EXPECT(hipGetLastError() != hipSuccess && y.read()[1] == 6);
    }},
    {"ranges_and_empty_buffers", [] {
        Buffer<int> x = counting(), none, empty(std::vector<int>{});
        EXPECT(throws(HIPSKIP_STATUS_INVALID_ARGUMENT, "the buffer has 1000", [&] { (void)x.read(N - 1, 2); }));
        EXPECT(throws(HIPSKIP_STATUS_INVALID_ARGUMENT, "element 1001", [&] { x.discard(N + 1); }));
        EXPECT(throws(HIPSKIP_STATUS_OUT_OF_MEMORY, "overflows", [] { Buffer<int> huge(SIZE_MAX / 2); }));
        EXPECT(x.read(N).size() == 0 && none.to_vector().empty() && empty.to_vector().empty() && !none.device());
        none.zero();
        x.zero(1, 2);
        none = std::move(x);
        EXPECT(x.size() == 0 && none.read()[2] == 0 && none.read()[3] == 3);
        EXPECT(none.hand_over(HIPSKIP_READ, 10, 5) == none.device() + 10 && has_moved(20, 0));
    }},
    {"a_mirrored_vector", [] {
        std::vector<int> values(N, 3);
        {
            auto x = Buffer<int>::mirror(values);
            assign<<<OVER(N)>>>(x.device(), x.device(), 1, N);
            EXPECT(&x.read(5, 1)[0] == &values[5] && values[5] == 4 && has_moved(BYTES, 4));
        }
        EXPECT(values == std::vector<int>(N, 4));
        int sum = 0;
        for (int value : Buffer<int>::mirror(values).read()) sum += value;
        EXPECT(sum == 4 * N);
    }},
    {"copies_and_resizes", [] {
        Buffer<int> x = counting(), y(N), grown;
        assign<<<OVER(N)>>>(x.device(), y.device(), 1, N);
        grown.resize(10);
        grown.copy_from(y, 20, 4, 6);
        grown.resize(12);
        EXPECT(grown.to_vector() == std::vector<int>({0, 0, 0, 0, 0, 0, 21, 22, 23, 24, 0, 0}) && has_moved(BYTES, 16));
        EXPECT(throws(HIPSKIP_STATUS_INVALID_ARGUMENT, "the buffer has 12", [&] { grown.copy_from(y); }));
    }},
    {"strided_and_disjoint_guards", [] {
        Buffer<int> x = counting(), y(N);
        assign<<<OVER(N)>>>(x.device(), y.device(), 1, N);
        EXPECT(y.read(hipskip::Strided{3, 2, 10, 100})(7, 1) == 75 && has_moved(BYTES, 800));
        EXPECT(throws(HIPSKIP_STATUS_INVALID_ARGUMENT, "not within", [&] { (void)y.read({0, 1, SIZE_MAX / 2, 2}); }));
        auto evens = y.overwrite({0, 1, 2, N / 2}, hipskip::disjoint);
        int *in = x.device(), *out = y.device();
        for_each<<<OVER(N)>>>(N, [=] __device__(int i) { if (in[i] & 1) out[i] = -1; });
        HIP(hipGetLastError());
        for (int row = 0; row < N / 2; row++) evens(row) = row;
        evens.close();
        EXPECT(y.read()[8] == 4 && y.read()[9] == -1);
    }},
    {"modules", [] {
        hipskip::Kernel kernel = hipskip::Module(KERNELS).kernel("assign");
        Buffer<int> x = counting(), y(N);
        kernel.launch({dim3(4), 256}, x.device(), y.device(), 2, N);
        EXPECT(y.read()[1] == 3);
        auto with_a_double = [&] { kernel.launch({4, 256}, x.device(), 1.0, 2, N); };
        EXPECT(throws(HIPSKIP_STATUS_INVALID_ARGUMENT, "argument 1", with_a_double));
        EXPECT(throws(HIPSKIP_STATUS_BAD_MODULE, "absent.hsaco", [] { hipskip::Module("absent.hsaco"); }));
    }},
    {"a_module_launch_is_all_that_orders_two_streams", [] {
        hipskip::Kernel kernel = hipskip::Module(KERNELS).kernel("assign");
        Buffer<int> x = counting(), y(N);
        int *pinned, *plain, seen;
        hipStream_t first, second;
        HIP(hipHostMalloc(&pinned, BYTES));
        HIP(hipMalloc(&plain, BYTES));
        for (hipStream_t* stream : {&first, &second}) HIP(hipStreamCreate(stream));
        std::iota(pinned, pinned + N, 0);
        for (int round = 1; round <= 8; round++) {
            if (round > 5) HIP(hipLaunchHostFunc(first, [](void* value) { ++*static_cast<int*>(value); }, pinned));
            kernel.launch({dim3(4), 256}, x.device(), y.device(), 2, N);
            HIP(hipMemcpyAsync(plain, pinned, BYTES, hipMemcpyHostToDevice, second));
            HIP(hipStreamSynchronize(second));
            HIP(hipMemcpy(&seen, plain, sizeof seen, hipMemcpyDeviceToHost));
            EXPECT(seen == std::max(round - 5, 0));
        }
    }},
    {"work_left_on_a_global_buffer", [] {
        assign<<<OVER(N)>>>(global.device(), global.device(), 1, N);
        EXPECT(global.read()[5] == 1);
        assign<<<OVER(N)>>>(global.device(), global.device(), 1, N);
    }},
    {"reset_before_the_destructors", [] {
        Buffer<int> x = counting();
        assign<<<OVER(N)>>>(x.device(), global.device(), 1, N);
        HIP(hipDeviceReset());
        EXPECT(throws(HIPSKIP_STATUS_DEVICE_LOST, "reset", [] { (void)global.read(); }));
    }},
};

int main(int argc, char** argv) {
    if (argc > 1) return cases.at(argv[1])(), 0;
    for (const auto& entry : cases) std::puts(entry.first.c_str());
}
