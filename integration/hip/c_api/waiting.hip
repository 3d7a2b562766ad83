// Buffers beside work that waits for the host or holds memory, and guards that stay open while kernels can reach them.
#include <unistd.h>

#include <atomic>
#include <hipskip.hpp>
#include <thread>

#include "case.h"

using Buffer = hipskip::Buffer<int>;
constexpr int N = 64;

__global__ void fill_kernel(int* to, int value) { to[THREAD_INDEX] = value; }
__global__ void copy_kernel(int* to, const int* from) { to[THREAD_INDEX] = from[THREAD_INDEX]; }
__global__ void scatter(int* bins, const int* keys) { bins[keys[THREAD_INDEX]] = 1; }
__global__ void fill_through(int** table, int value) { table[0][THREAD_INDEX] = value; }
__global__ void fill_through_and_spin(int** table, int value, volatile int* flags) {
    table[0][THREAD_INDEX] = value;
    __threadfence_system();
    flags[0] = 1;
    while (!flags[1]) {}
}
__global__ void spin(volatile int* go) {
    while (!*go) {}
}

void fill(Buffer& to, int value, hipStream_t stream) { fill_kernel<<<1, N, 0, stream>>>(to.device(), value); }
void copy(Buffer& to, Buffer& from, hipStream_t stream) { copy_kernel<<<1, N, 0, stream>>>(to.device(), from.device()); }
Buffer all(int value) { return Buffer(std::vector<int>(N, value)); }

// Holds a stream up until it goes out of scope.
class Gate {
    std::atomic<bool> is_open{false};

public:
    explicit Gate(hipStream_t stream) {
        auto wait = [](void* gate) {
            while (!static_cast<Gate*>(gate)->is_open) usleep(1000);
        };
        HIP(hipLaunchHostFunc(stream, wait, this));
    }
    void open() { is_open = true; }
    ~Gate() {
        open();
        HIP(hipDeviceSynchronize());
    }
};

// Puts a pointer to `x` where hipskip cannot see it.
int** table_of(Buffer& x) {
    int** table = device_array<int*>(1);
    int* pointer = x.device();
    HIP(hipMemcpy(table, &pointer, sizeof pointer, hipMemcpyDefault));
    return table;
}

template <class Action> bool tells_of_a_write(Action action) {
    try {
        action();
        return false;
    } catch (const hipskip::Error& error) {
        EXPECT(std::string(error.what()).find("while a guard on them was open") != std::string::npos);
        return true;
    }
}

void await_flag(int* flag) {
    while (!__atomic_load_n(flag, __ATOMIC_SEQ_CST)) usleep(1000);
}

// Writes 7 through `table` behind a gate, waits for that, and says whether `guard` then fails to close. The wait
// is a HIP call if it `is_heard`, and else a look at a flag.
template <class Guard> bool fails_behind_a_gate(Guard guard, int** table, bool is_heard) {
    hipStream_t stream = own_stream();
    int* done = pinned_array<int>(N);
    done[0] = 0;
    Buffer other = all(1);
    Gate gate(stream);
    fill_through<<<1, N, 0, stream>>>(table, 7);
    HIP(hipGetLastError());
    gate.open();
    if (is_heard) {
        HIP(hipStreamSynchronize(stream));
    } else {
        fill_kernel<<<1, N, 0, stream>>>(done, 1);
        await_flag(done);
    }
    bool has_failed = tells_of_a_write([&] { guard.close(); });
    // A destructor could not throw, so the next guard fails too.
    EXPECT(tells_of_a_write([&] { EXPECT(other.read()[0] == 1); }) == has_failed);
    return has_failed;
}

// Sets `x` to 7 through a pointer that hipskip cannot see, and waits for that by reading another buffer.
void write_unnamed(Buffer& x) {
    int** table = table_of(x);
    Buffer other(N);
    fill_through<<<1, N>>>(table, 7);
    fill(other, 1, nullptr);
    EXPECT(other.read()[0] == 1);
}

// Runs `round` on a buffer, while another thread launches kernels that could reach it and never do.
template <class Round> size_t beside_scatters(int launches_per_wait, Round round) {
    Buffer bins(N), keys(noise(N, 1, N)), own(N);
    std::atomic<bool> stop{false};
    std::thread launcher([&] {
        hipStream_t stream = own_stream();
        for (int count = 1; !stop; count++) {
            scatter<<<1, N, 0, stream>>>(bins.device(), keys.device());
            if (count % launches_per_wait == 0) HIP(hipStreamSynchronize(stream));
        }
    });
    for (int index = 0; index < 1500; index++) round(own, index);
    stop = true;
    launcher.join();
    return 0;
}

// Writes 7 to `count` values through `table`, and then sets the flag that it returns.
int* fill_through_and_flag(int** table, int count, hipStream_t stream) {
    int* done = pinned_array<int>(N);
    done[0] = 0;
    fill_through<<<1, count, 0, stream>>>(table, 7);
    fill_kernel<<<1, N, 0, stream>>>(done, 1);
    return done;
}

// Writes 7 through `table` behind a gate and looks at a flag. Then it puts the 5 back, and says whether `guard` fails to close.
template <class Guard> bool fails_once_undone(Guard guard, int** table) {
    hipStream_t stream = own_stream();
    Gate gate(stream);
    int* done = fill_through_and_flag(table, N, stream);
    gate.open();
    await_flag(done);
    fill_through<<<1, N, 0, stream>>>(table, 5);
    HIP(hipStreamSynchronize(stream));
    return tells_of_a_write([&] { guard.close(); });
}

// Lets a launch give up on a gate, after which none waits for one.
void outlast_a_launch() {
    Buffer x = all(5), target(N);
    EXPECT(x.device() && !fails_behind_a_gate(x.read(), table_of(target), true));
}

void capture_nothing(hipStream_t stream) {
    hipGraph_t graph;
    HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    HIP(hipStreamEndCapture(stream, &graph));
}

// Launches behind a gate, each time after `change` to a guard, and gives how many were queued before one was refused.
template <class Change> int launches_before_a_refusal(hipStream_t stream, int most, Change change) {
    Buffer x = all(5), target(N);
    int** table = table_of(target);
    EXPECT(x.device());
    auto guard = x.write();
    Gate gate(stream);
    for (int launches = 0; launches < most; launches++) {
        change(guard[0]);
        fill_through<<<1, N, 0, stream>>>(table, 7);
        if (hipGetLastError() != hipSuccess) return launches;
    }
    return most;
}

void fill_the_pool() {
    std::vector<int> values = noise(1 << 18, 1);
    // The pool knows an allocation by its call site.
#pragma nounroll
    for (int call = 0; call < 8; call++) {
        int* block = device_array<int>(values.size());
        for (int repeat = 0; repeat < 3; repeat++) upload(block, values);
        HIP(hipFree(block));
    }
}

const Cases cases = {
    {"read_before_a_wait_for_gated_work", [] {
        hipStream_t gated = own_stream(), other = own_stream();
        Buffer a(N), b(N), c(N);
        fill(a, 1, other);
        Gate gate(gated);
        fill(b, 2, gated);
        copy(c, b, other);
        EXPECT(a.read()[0] == 1);
        return 0;
    }},
    {"read_before_null_stream_work_behind_a_gate", [] {
        hipStream_t gated, other;
        HIP(hipStreamCreate(&gated));
        HIP(hipStreamCreate(&other));
        Buffer a(N), b(N);
        fill(a, 1, other);
        Gate gate(gated);
        fill(a, 1, other);
        fill(b, 2, nullptr);
        EXPECT(a.read()[0] == 1);
        return 0;
    }},
    {"read_before_many_uploads_behind_a_gate", [] {
        hipStream_t stream = own_stream();
        Buffer a(N), out(N);
        std::vector<Buffer> inputs;
        for (int index = 0; index < 70; index++) inputs.push_back(all(index));
        fill(a, 1, stream);
        Gate gate(stream);
        for (Buffer& input : inputs) copy(out, input, stream);
        EXPECT(a.read()[0] == 1);
        return 0;
    }},
    {"read_before_a_capture_behind_a_gate", [] {
        hipStream_t stream = own_stream();
        Buffer a(N), b(N);
        fill(a, 1, stream);
        Gate gate(stream);
        hipGraph_t graph;
        HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
        fill(b, 2, stream);
        HIP(hipStreamEndCapture(stream, &graph));
        EXPECT(a.read()[0] == 1);
        return 0;
    }},
    {"read_before_several_captures_behind_a_gate", [] {
        hipStream_t stream = own_stream();
        Buffer a(N), b(N);
        fill(a, 1, stream);
        Gate gate(stream);
        fill(b, 2, stream);
        for (int count = 0; count < 3; count++) capture_nothing(stream);
        EXPECT(a.read()[0] == 1);
        return 0;
    }},
    {"captures_do_not_hide_a_write", [] {
        Buffer x = all(5);
        int** table = table_of(x);
        hipStream_t stream = own_stream();
        auto guard = x.read();
        Gate first(stream);
        int* done = fill_through_and_flag(table, N, stream);
        Gate second(stream);
        for (int count = 0; count < 3; count++) capture_nothing(stream);
        first.open();
        await_flag(done);
        EXPECT(tells_of_a_write([&] { guard.close(); }));
        return 0;
    }},
    {"a_failed_launch_behind_a_gate_holds_up_no_other_stream", [] {
        Buffer x = all(5), out(N), target(N);
        int** table = table_of(target);
        hipStream_t gated = own_stream(), other = own_stream();
        EXPECT(x.device() && out.device());
        auto guard = x.read();
        Gate gate(gated);
        fill_through<<<1, N, 1 << 30, gated>>>(table, 7);
        EXPECT(hipGetLastError() != hipSuccess);
        copy(out, x, other);
        EXPECT(out.read()[0] == 5);
        return 0;
    }},
    {"a_gated_reader_holds_up_no_other", [] {
        hipStream_t gated = own_stream(), other = own_stream();
        Buffer x = all(5), a(N), b(N);
        {
            Gate gate(gated);
            copy(a, x, gated);
            copy(b, x, other);
            EXPECT(b.read()[0] == 5);
            x.write()[0] = 6;
        }
        EXPECT(a.read()[0] == 5);
        return 0;
    }},
    {"a_kernel_from_before_the_first_buffer_is_a_gate", [] {
        hipStream_t spinning = own_stream(), other = own_stream();
        int* go = pinned_array<int>(1);
        hipEvent_t event;
        HIP(hipEventCreate(&event));
        spin<<<1, 1, 0, spinning>>>(go);
        HIP(hipEventRecord(event, spinning));
        Buffer a(N);
        fill(a, 1, other);
        HIP(hipStreamWaitEvent(other, event, 0));
        EXPECT(a.read()[0] == 1);
        __atomic_store_n(go, 1, __ATOMIC_SEQ_CST);
        HIP(hipDeviceSynchronize());
        return 0;
    }},
    {"a_gated_graph_that_fills_plain_memory_holds_up_no_buffer", [] {
        hipStream_t stream = own_stream();
        Buffer x = all(5);
        int* plain = device_array<int>(N);
        hipGraph_t graph;
        hipGraphExec_t executable;
        HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
        HIP(hipMemsetAsync(plain, 0, N * sizeof(int), stream));
        HIP(hipStreamEndCapture(stream, &graph));
        HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
        Gate gate(stream);
        HIP(hipGraphLaunch(executable, stream));
        EXPECT(x.read()[0] == 5);
        return 0;
    }},
    {"pooled_blocks_make_way_for_a_buffer", [] {
        fill_the_pool();
        size_t available, total;
        HIP(hipMemGetInfo(&available, &total));
        EXPECT(hipskip::Buffer<char>(available - (256 << 10)).device());
        return 0;
    }},
    {"a_hopeless_buffer_does_not_wait", [] {
        hipskip_buffer* huge;
        Buffer first(N);
        hipStream_t stream = own_stream();
        int* go = pinned_array<int>(1);
        fill_the_pool();
        spin<<<1, 1, 0, stream>>>(go);
        EXPECT(hipskip_buffer_create(nullptr, 1ul << 40, &huge) == HIPSKIP_STATUS_OUT_OF_MEMORY);
        __atomic_store_n(go, 1, __ATOMIC_SEQ_CST);
        HIP(hipDeviceSynchronize());
        return 0;
    }},
    {"a_callback_cannot_change_a_buffer", [] {
        static Buffer x = all(5);
        static bool was_refused;
        auto change = [](void*) {
            try {
                x.write()[0] = 9;
            } catch (const std::exception& error) {
                was_refused = std::string(error.what()).find("stream callback") != std::string::npos;
            }
        };
        HIP(hipLaunchHostFunc(own_stream(), change, nullptr));
        HIP(hipDeviceSynchronize());
        EXPECT(was_refused && x.read()[0] == 5);
        return 0;
    }},
    {"any_wait_refreshes_a_read_guard", [] {
        Buffer x = all(5);
        auto guard = x.read();
        write_unnamed(x);
        EXPECT(guard[0] == 7);
        return 0;
    }},
    {"a_wait_that_hipskip_does_not_hear_of_will_do", [] {
        Buffer read = all(5), written = all(5);
        int** table = device_array<int*>(2);
        int* pointers[] = {read.device(), written.device()};
        HIP(hipMemcpy(table, pointers, sizeof pointers, hipMemcpyDefault));
        auto reading = read.read();
        auto writing = written.write();
        for (int value = 7; value < 10; value++) {
            int* pinned = pinned_array<int>(1);
            fill_through<<<1, N>>>(table, value);
            fill_through<<<1, N>>>(table + 1, value);
            HIP(hipHostFree(pinned));
            EXPECT(reading[0] == value && writing[0] == value);
        }
        return 0;
    }},
    {"a_capture_does_not_keep_a_guard_from_its_values", [] {
        Buffer x = all(5);
        hipStream_t capturing = own_stream(), other = own_stream();
        int** table = table_of(x);
        auto guard = x.read();
        hipGraph_t graph;
        HIP(hipStreamBeginCapture(capturing, hipStreamCaptureModeGlobal));
        fill_through<<<1, N, 0, other>>>(table, 7);
        EXPECT(guard[0] == 7);
        HIP(hipStreamEndCapture(capturing, &graph));
        guard.close();
        return 0;
    }},
    {"a_write_under_a_read_guard_behind_a_gate_is_an_error", [] {
        for (bool is_heard : {false, true}) {
            Buffer x = all(5);
            EXPECT(fails_behind_a_gate(x.read(), table_of(x), is_heard));
            EXPECT(x.read()[0] == 7);
        }
        return 0;
    }},
    {"a_write_under_a_write_guard_behind_a_gate_is_an_error", [] {
        for (bool is_heard : {false, true}) {
            Buffer x = all(5);
            EXPECT(fails_behind_a_gate(x.write(), table_of(x), is_heard));
            EXPECT(x.read()[0] == 7);
        }
        return 0;
    }},
    {"a_write_under_a_read_guard_is_an_error_though_a_later_launch_undoes_it", [] {
        Buffer x = all(5);
        EXPECT(fails_once_undone(x.read(), table_of(x)));
        return 0;
    }},
    {"a_write_under_a_write_guard_is_an_error_though_a_later_launch_undoes_it", [] {
        Buffer x = all(5);
        EXPECT(fails_once_undone(x.write(), table_of(x)));
        return 0;
    }},
    {"a_write_elsewhere_behind_a_gate_is_no_error", [] {
        for (bool is_heard : {false, true}) {
            Buffer x = all(5), zeros(N), target(N);
            EXPECT(x.device() && zeros.device());
            EXPECT(!fails_behind_a_gate(x.read(), table_of(target), is_heard));
            EXPECT(!fails_behind_a_gate(x.write(), table_of(target), is_heard));
            EXPECT(!fails_behind_a_gate(zeros.read(), table_of(target), is_heard));
        }
        return 0;
    }},
    {"a_callback_that_ends_by_itself_does_not_keep_a_guard_from_its_values", [] {
        Buffer x = all(5);
        hipStream_t stream = own_stream();
        int** table = table_of(x);
        auto guard = x.read();
        HIP(hipLaunchHostFunc(stream, [](void*) {}, nullptr));
        fill_through<<<1, N, 0, stream>>>(table, 7);
        HIP(hipGetLastError());
        EXPECT(guard[0] == 7);
        guard.close();
        return 0;
    }},
    {"earlier_work_on_a_linked_stream_does_not_keep_a_guard_from_its_values", [] {
        Buffer x = all(5);
        hipStream_t blocking;
        HIP(hipStreamCreate(&blocking));
        int** table = table_of(x);
        fill(x, 3, nullptr);
        auto guard = x.overwrite();
        for (int& value : guard) value = 1;
        fill_through<<<1, N, 0, blocking>>>(table, 7);
        EXPECT(guard[0] == 7);
        guard[1] = 1;
        guard.close();
        EXPECT(x.read()[0] == 7 && x.read()[1] == 1);
        return 0;
    }},
    {"another_threads_reach_does_not_keep_a_guard_from_its_values", [] {
        int** table = nullptr;
        return beside_scatters(1, [&](Buffer& own, int index) {
            if (!table) table = table_of(own);
            auto guard = own.read();
            fill_through<<<1, N>>>(table, index);
            EXPECT(guard[0] == index);
        });
    }},
    {"a_write_by_a_kernel_that_is_still_running_is_an_error", [] {
        Buffer x = all(5);
        int* flags = pinned_array<int>(2);
        flags[0] = flags[1] = 0;
        int** table = table_of(x);
        auto guard = x.read();
        fill_through_and_spin<<<1, N, 0, own_stream()>>>(table, 7, flags);
        await_flag(flags);
        EXPECT(tells_of_a_write([&] { guard.close(); }));
        __atomic_store_n(flags + 1, 1, __ATOMIC_SEQ_CST);
        HIP(hipDeviceSynchronize());
        return 0;
    }},
    {"a_guard_is_watched_only_until_it_is_refreshed", [] {
        Buffer x = all(5), target(N);
        hipStream_t stream = own_stream();
        int **to_x = table_of(x), **to_target = table_of(target);
        auto guard = x.read();
        {
            Gate gate(stream);
            fill_through<<<1, N, 0, stream>>>(to_target, 6);
        }
        fill_through<<<1, N, 0, stream>>>(to_x, 7);
        EXPECT(guard[0] == 7);
        guard.close();
        return 0;
    }},
    {"a_guard_changes_between_launches_behind_a_gate", [] {
        Buffer x = all(5), first(N), second(N), target(N);
        hipStream_t stream = own_stream();
        int** table = table_of(target);
        EXPECT(x.device());
        auto guard = x.write();
        {
            Gate gate(stream);
            fill_through<<<1, N, 0, stream>>>(table, 7);
            copy(first, x, stream);
            guard[9] = 1;
            copy(second, x, stream);
        }
        guard.close();
        EXPECT(first.read()[9] == 5 && second.read()[9] == 1 && second.read()[8] == 5 && x.read()[9] == 1);
        return 0;
    }},
    {"the_hosts_own_change_does_not_hide_a_write", [] {
        Buffer x = all(5), out(N);
        int** table = table_of(x);
        hipStream_t stream = own_stream();
        auto guard = x.write();
        Gate gate(stream);
        int* done = fill_through_and_flag(table, N, stream);
        gate.open();
        await_flag(done);
        for (int& value : guard) value++;
        copy(out, x, stream);
        HIP(hipStreamSynchronize(stream));
        EXPECT(tells_of_a_write([&] { guard.close(); }));
        return 0;
    }},
    {"an_upload_on_its_way_does_not_hide_a_write_to_other_bytes", [] {
        Buffer x = all(5), out(N);
        int** table = table_of(x);
        hipStream_t stream = own_stream();
        auto guard = x.write();
        Gate first(stream);
        int* done = fill_through_and_flag(table, N / 2, stream);
        Gate second(stream);
        guard[N - 1] = 1;
        copy(out, x, stream);
        first.open();
        await_flag(done);
        fill_through<<<1, N / 2, 0, stream>>>(table, 5);
        second.open();
        HIP(hipStreamSynchronize(stream));
        EXPECT(tells_of_a_write([&] { guard.close(); }));
        return 0;
    }},
    {"too_many_changes_behind_a_gate_are_refused", [] {
        Buffer x(std::vector<int>(12000, 5)), target(N);
        int** table = table_of(target);
        hipStream_t stream = own_stream();
        EXPECT(x.device());
        auto guard = x.write();
        Gate gate(stream);
        fill_through<<<1, N, 0, stream>>>(table, 7);
        for (int& value : guard) value++;
        fill_through<<<1, N, 0, stream>>>(table, 7);
        EXPECT(hipGetLastError() == hipErrorIllegalState);
        gate.open();
        guard.close();
        EXPECT(x.read()[11999] == 6);
        return 0;
    }},
    {"changes_behind_a_gate_are_refused_before_they_fill_the_queue", [] {
        Buffer x(std::vector<int>(1000, 5)), target(N);
        int** table = table_of(target);
        hipStream_t stream = own_stream();
        EXPECT(x.device());
        auto guard = x.write();
        Gate gate(stream);
        int launches = 0;
        for (; hipGetLastError() == hipSuccess; launches++) {
            for (int& value : guard) value++;
            fill_through<<<1, N, 0, stream>>>(table, 7);
        }
        EXPECT(launches == 6);
        gate.open();
        guard.close();
        EXPECT(x.read()[999] == 11);
        return 0;
    }},
    {"small_changes_behind_a_gate_are_refused_before_they_fill_the_queue", [] {
        for (hipStream_t stream : {own_stream(), hipStream_t()}) {
            int launches = launches_before_a_refusal(stream, 5000, [](int& value) { value++; });
            EXPECT(1000 < launches && launches < 5000);
        }
        return 0;
    }},
    {"an_unchanged_guard_takes_no_room_in_the_queue", [] {
        EXPECT(launches_before_a_refusal(own_stream(), 6000, [](int&) {}) == 6000);
        return 0;
    }},
    {"any_number_of_changes_follow_a_gate_that_has_opened", [] {
        Buffer x(std::vector<int>(12000, 5)), target(N), out(N);
        int** table = table_of(target);
        hipStream_t stream = own_stream();
        EXPECT(x.device());
        auto guard = x.write();
        Gate gate(stream), lasting(own_stream());
        fill_through<<<1, N, 0, stream>>>(table, 7);
        gate.open();
        for (int& value : guard) value++;
        fill_through<<<1, N, 0, stream>>>(table, 7);
        copy(out, x, stream);
        HIP(hipGetLastError());
        guard.close();
        EXPECT(out.read()[0] == 6);
        return 0;
    }},
    {"a_long_column_is_given_to_work_behind_a_gate", [] {
        constexpr size_t ROWS = 9000;
        Buffer x(std::vector<int>(4 * ROWS, 5)), target(N), out(N);
        int** table = table_of(target);
        hipStream_t stream = own_stream();
        hipskip_guard* guard;
        void* first;
        EXPECT(x.device());
        EXPECT(!hipskip_buffer_open_strided(x.get(), HIPSKIP_WRITE, 0, 4, 16, ROWS, &guard, &first));
        static_cast<int*>(first)[4] = 6;
        {
            Gate gate(stream);
            fill_through<<<1, N, 0, stream>>>(table, 7);
            copy(out, x, stream);
            HIP(hipGetLastError());
        }
        EXPECT(!hipskip_guard_close(guard) && out.read()[4] == 6 && out.read()[5] == 5);
        return 0;
    }},
    {"work_from_before_the_guard_does_not_hide_a_write", [] {
        outlast_a_launch();
        hipStream_t earlier = own_stream(), stream = own_stream();
        Buffer x(N);
        int** table = table_of(x);
        hipEvent_t event;
        HIP(hipEventCreate(&event));
        EXPECT(x.read()[0] == 0);
        fill(x, 3, earlier);
        fill(x, 4, earlier);
        HIP(hipEventRecord(event, earlier));
        HIP(hipStreamWaitEvent(stream, event, 0));
        for (int& value : x.overwrite()) value = 5;
        auto guard = x.read();
        Gate gate(stream);
        int* done = fill_through_and_flag(table, N, stream);
        gate.open();
        await_flag(done);
        fill_kernel<<<1, N, 0, earlier>>>(done, 2);
        EXPECT(tells_of_a_write([&] { guard.close(); }));
        return 0;
    }},
    {"watching_a_long_guard_moves_only_digests", [] {
        constexpr size_t LONG = 1 << 18;
        Buffer x(std::vector<int>(LONG, 5)), target(N);
        int **to_x = table_of(x), **to_target = table_of(target);
        hipStream_t stream = own_stream();
        auto guard = x.read();
        Gate gate(stream);
        for (int step = 0; step < 8; step++) fill_through<<<1, N, 0, stream>>>(to_target, 7);
        int* done = fill_through_and_flag(to_x, N, stream);
        gate.open();
        await_flag(done);
        EXPECT(tells_of_a_write([&] { guard.close(); }));
        return LONG * sizeof(int);
    }},
    {"launches_that_write_elsewhere_are_no_error_however_many", [] {
        Buffer x = all(5), y = all(6), target(N);
        hipStream_t stream = own_stream();
        int** table = table_of(target);
        int* done = pinned_array<int>(N);
        done[0] = 0;
        EXPECT(x.device() && y.device());
        auto written = x.write();
        auto read = y.read();
        Gate gate(stream), lasting(own_stream());
        for (int step = 0; step < 6; step++) {
            written[step] = step;
            fill_through<<<1, N, 0, stream>>>(table, 7);
            if (step != 2) continue;
            fill_kernel<<<1, N, 0, stream>>>(done, 1);
            gate.open();
            await_flag(done);
        }
        written.close();
        read.close();
        EXPECT(x.read()[4] == 4 && x.read()[6] == 5);
        return 0;
    }},
    {"a_guard_closes_before_gated_work_that_could_reach_it", [] {
        Buffer x = all(5);
        hipStream_t stream = own_stream();
        int** table = table_of(x);
        {
            Gate gate(stream);
            auto guard = x.read();
            fill_through<<<1, N, 0, stream>>>(table, 7);
            EXPECT(guard[0] == 5);
            guard.close();
        }
        EXPECT(x.read()[0] == 7);
        return 0;
    }},
    {"any_wait_refreshes_a_write_guard", [] {
        Buffer x = all(5);
        {
            auto guard = x.write();
            write_unnamed(x);
            guard[0] += 1;
            guard[1] = 5;
        }
        EXPECT(x.read()[0] == 8 && x.read()[1] == 5 && x.read()[2] == 7);
        return 0;
    }},
    {"another_threads_reach_undoes_no_write", [] {
        return beside_scatters(8, [](Buffer& own, int index) {
            {
                auto guard = own.write();
                guard[0] = 2 * index;
                usleep(200);
                guard[0] = 2 * index + 1;
            }
            EXPECT(own.read()[0] == 2 * index + 1);
        });
    }},
    {"another_threads_wait_refuses_no_guard", [] {
        return beside_scatters(1, [](Buffer& own, int index) {
            {
                auto guard = own.read();
                usleep(200);
            }
            own.write()[0] = index;
        });
    }},
};

int main(int argc, char** argv) {
    // A hang is a failure.
    alarm(60);
    return run_case(cases, argc, argv);
}
