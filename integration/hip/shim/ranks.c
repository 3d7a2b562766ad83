// Each rank repeats its own copies, and the ranks exchange what they downloaded.
#include "../../tests/shim/programs/bench.h"

#include <mpi.h>

int main(int argc, char** argv) {
  int rank, ranks, sum;
  register_kernels();
  MPI_Init(&argc, &argv), MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Bench b = new_bench(0);
  for (int step = 0; step < 20; step++) {
    b.host[SPOT] = step + rank;
    round_trip(&b);
    MPI_Allreduce(&b.back[SPOT], &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(sum == ranks * step + ranks * (ranks - 1) / 2);
  }
  return MPI_Finalize();
}
