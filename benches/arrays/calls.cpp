// The calls of main.rs, through the C++ header or, with -DTHROUGH_C, straight through the C functions.
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <hipskip.hpp>

using Grid = hipskip::Buffer<float>;
using Action = std::function<void()>;

#ifdef THROUGH_C
#define CHECK(call) do { if (call) std::fprintf(stderr, "%s\n", hipskip_error_message()), std::exit(1); } while (0)

static void mirror(std::vector<float>& values) {
    hipskip_buffer* buffer;
    CHECK(hipskip_buffer_mirror(values.data(), 4 * values.size(), &buffer));
    hipskip_buffer_destroy(buffer);
}
static void resize(Grid& grid, size_t size) { CHECK(hipskip_buffer_resize(grid.get(), 4 * size)); }
static void copy(Grid& to, Grid& from) {
    CHECK(hipskip_buffer_copy(to.get(), 0, from.get(), 0, hipskip_buffer_size(from.get())));
}
static void open(Grid& grid, hipskip_access access, size_t width, size_t pitch, size_t count) {
    hipskip_guard* guard;
    void* data;
    CHECK(hipskip_buffer_open_strided(grid.get(), access, 0, 4 * width, 4 * pitch, count, &guard, &data));
    CHECK(hipskip_guard_close(guard));
}
static void read_column(Grid& grid, size_t n) { open(grid, HIPSKIP_READ, 1, n, n); }
static void overwrite_column(Grid& grid, size_t n) { open(grid, HIPSKIP_OVERWRITE, 1, n, n); }
static void overwrite_row(Grid& grid, size_t n) { open(grid, HIPSKIP_OVERWRITE | HIPSKIP_DISJOINT, n, n, 1); }
#else
static void mirror(std::vector<float>& values) { Grid::mirror(values); }
static void resize(Grid& grid, size_t size) { grid.resize(size); }
static void copy(Grid& to, Grid& from) { to.copy_from(from); }
static void read_column(Grid& grid, size_t n) { (void)grid.read({0, 1, n, n}); }
static void overwrite_column(Grid& grid, size_t n) { (void)grid.overwrite({0, 1, n, n}); }
static void overwrite_row(Grid& grid, size_t n) { (void)grid.overwrite(0, n, hipskip::disjoint); }
#endif

extern "C" __attribute__((noinline, noclone)) void measured(const Action& call) {
    call();
    asm volatile("");
}

static size_t moved() { return hipskip::statistics().uploaded_bytes + hipskip::statistics().downloaded_bytes; }

static void measure(const Action& prepare, const Action& call) {
    for (int warm_up = 0; warm_up < 2; warm_up++) prepare(), call();
    prepare();
    size_t before = moved();
    measured(call);
    std::printf("%zu\n", moved() - before);
}

int main(int, char** argv) {
    size_t n = std::atoi(argv[1]);
    std::vector<float> values(n * n);
    Grid grid(values), other(values);
    Action on_device = [&] { grid.hand_over(HIPSKIP_OVERWRITE); };
    Action on_host = [&] { (void)grid.overwrite(); };
    measure([] {}, [&] { mirror(values); });
    measure(on_device, [&] { copy(other, grid); });
    measure(on_host, [&] { copy(other, grid); });
    measure(on_device, [&] { read_column(grid, n); });
    measure(on_device, [&] { overwrite_column(grid, n), grid.hand_over(HIPSKIP_READ); });
    measure(on_device, [&] { overwrite_row(grid, n); });
    measure(on_device, [&] { resize(grid, grid.size() + 1); });
    measure(on_host, [&] { resize(grid, grid.size() + 1); });
}
