// Two MPI ranks exchange managed arrays whose newest bytes are on the device, in messages of several sizes.
#include "../../tests/shim/programs/hip.h"

#include <mpi.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  register_kernels();
  for (int count = 16; count <= 1 << 20; count *= 16) {
    int *sent, *received;
    HIP(hipMallocManaged(&sent, count * sizeof(int), 1));
    HIP(hipMallocManaged(&received, count * sizeof(int), 1));
    for (int round = 0; round < 2; round++) {
      HIP(LAUNCH(fill, count, 0, &sent, &count, INT(10 * round + rank)));
      HIP(LAUNCH(fill, count, 0, &received, &count, INT(-1)));
      HIP(hipDeviceSynchronize());
      MPI_Sendrecv(sent, count, MPI_INT, 1 - rank, 0, received, count, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      HIP(LAUNCH(add, count, 0, &received, &count, INT(100)));
      HIP(hipDeviceSynchronize());
      for (int i = 0; i < count; i++) EXPECT(received[i] == 100 + 10 * round + 1 - rank);
    }
  }
  return MPI_Finalize();
}
