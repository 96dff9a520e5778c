// For tests/scripts/test_mpi.py: a program that uses MPI itself, in the way that its argument
// names.
#include <wick/distributed/mpi.h>

#include <c10/util/Exception.h>
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <array>
#include <iostream>

namespace {

bool network_is_down = false;

void add_ones(wick::Communicator& ranks) {
  std::array<double, 1> ones = {1};
  ranks.sum(ones);
  std::cout << c10::str("sum ", ones[0], "\n") << std::flush;
}

void run() { add_ones(*wick::launched_ranks()); }

void host(const std::string& way) {
  if (way == "leaves_mpi_to_wick") {
    run();
    return run();
  }
  if (way == "keeps_its_ranks") {
    const auto kept = wick::launched_ranks();
    run();
    return run();
  }
  MPI_Init(nullptr, nullptr);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const auto ranks = wick::launched_ranks();
  network_is_down = way == "has_errors_returned";
  if (way == "finalizes_early") MPI_Finalize();
  add_ones(*ranks);
  run();
}

}  // namespace

// MPI's profiling interface lets a program stand in for any call.
// NOLINTNEXTLINE(readability-identifier-naming)
int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  return network_is_down ? MPI_ERR_OTHER
                         : PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int main(int argc, char** argv) {
  try {
    host(argc > 1 ? argv[1] : "");
  } catch (const c10::Error& error) {
    std::cout << error.msg() + '\n' << std::flush;
  }
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized == 0) MPI_Finalize();
}
