// Diffusion around a cylinder, cut into one strip for each MPI rank. A strip has a ghost column on either side. In each
// step its interior is swept on the GPU while the host exchanges the ghosts. main.rs is the same program in Rust.
//
//     hipcc -std=c++17 halo.hip $(mpicc --showme:compile) $(pkg-config --cflags --libs hipskip) $(mpicc --showme:link) -o halo
//     mpirun -n 2 ./halo
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <hipskip.hpp>
#include <vector>

#include "sweep.h"

constexpr int WIDTH = 254, PITCH = WIDTH + 2, HEIGHT = 256, STEPS = 20;

// The initial value in row y and column x of the whole cylinder.
static float initial(int y, int x) { return (7 * x + 13 * y) % 32; }

// A column without its top and bottom cells, which no sweep changes.
static hipskip::Strided column(int x) { return {PITCH + x, 1, PITCH, HEIGHT - 2}; }

static void launch(hipskip::Buffer<float>& strip, hipskip::Buffer<float>& next, int first, int columns) {
    dim3 block(16, 16), grid((columns + 15) / 16, (HEIGHT + 15) / 16);
    sweep<<<grid, block>>>(strip.device(), next.device(), PITCH, HEIGHT, first, columns);
}

static void step(hipskip::Buffer<float>& strip, hipskip::Buffer<float>& next, MPI_Datatype cells, int left, int right) {
    {
        auto left_edge = strip.read(column(1));
        auto right_edge = strip.read(column(WIDTH));
        // The interior uses no ghost. Saying so spares sending them to it, should its footprint seem to cover them.
        auto left_ghost = strip.overwrite(column(0), hipskip::disjoint);
        auto right_ghost = strip.overwrite(column(WIDTH + 1), hipskip::disjoint);
        launch(strip, next, 2, WIDTH - 2);  // runs during the exchange
        MPI_Sendrecv(left_edge.data(), 1, cells, left, 0, right_ghost.data(), 1, cells, right, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Sendrecv(right_edge.data(), 1, cells, right, 1, left_ghost.data(), 1, cells, left, 1, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    }
    launch(strip, next, 1, 1);
    launch(strip, next, WIDTH, 1);
}

// The whole cylinder after all steps, computed on the host.
static std::vector<float> reference(int around) {
    std::vector<float> now(HEIGHT * around);
    for (int i = 0; i < HEIGHT * around; i++) now[i] = initial(i / around, i % around);
    std::vector<float> next = now;
    auto at = [&](int y, int x) { return now[y * around + (x + around) % around]; };
    for (int count = 0; count < STEPS; count++) {
        for (int y = 1; y < HEIGHT - 1; y++)
            for (int x = 0; x < around; x++)
                next[y * around + x] = 0.25f * (at(y, x - 1) + at(y, x + 1) + at(y - 1, x) + at(y + 1, x));
        std::swap(now, next);
    }
    return now;
}

int main(int argc, char** argv) {
    int rank, ranks;
    MPI_Datatype cells;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Type_vector(HEIGHT - 2, 1, PITCH, MPI_FLOAT, &cells);
    MPI_Type_commit(&cells);

    std::vector<float> values(HEIGHT * PITCH);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) values[y * PITCH + 1 + x] = initial(y, rank * WIDTH + x);
    {
        auto strip = hipskip::Buffer<float>::mirror(values);
        hipskip::Buffer<float> next(values);
        strip.set_name("strip");
        next.set_name("next");
        for (int count = 0; count < STEPS; count += 2) {
            step(strip, next, cells, (rank + ranks - 1) % ranks, (rank + 1) % ranks);
            step(next, strip, cells, (rank + ranks - 1) % ranks, (rank + 1) % ranks);
        }
    }  // leaves the result in `values`

    std::vector<float> expected = reference(ranks * WIDTH);
    int wrong = 0;
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            wrong += !(std::abs(values[y * PITCH + 1 + x] - expected[(y * ranks + rank) * WIDTH + x]) < 1e-3f);
    hipskip_statistics moved = hipskip::statistics();
    std::printf("rank %d: %d wrong cells; %zu bytes to the device, %zu to the host\n", rank, wrong,
                std::size_t(moved.uploaded_bytes), std::size_t(moved.downloaded_bytes));
    MPI_Type_free(&cells);
    MPI_Finalize();
    return wrong != 0;
}
