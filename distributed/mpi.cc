#include <wick/distributed/mpi.h>

#include <wick/version.h>

#include <c10/util/Exception.h>
#if WICK_HAS_MPI
// Only the C interface is used.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>
#endif

#include <array>
#include <cstdlib>
#include <exception>
#include <numeric>

namespace wick {
namespace {

int ranks_asked_for() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): Wick never changes the environment.
    if (const char* count = std::getenv(name))
      return static_cast<int>(std::strtol(count, nullptr, 10));
  }
  return 1;
}

#if WICK_HAS_MPI
bool is_mpi_initialized() {
  int initialized = 0;
  MPI_Initialized(&initialized);
  return initialized != 0;
}

bool is_mpi_finalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

/// A call returns its error only if the program has asked for that, as with MPI_ERRORS_RETURN.
void check_mpi(int code, const char* call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  TORCH_CHECK(false, call, " failed: ", std::string(text.data(), length),
              ". The ranks may be out of step: end the job, and resume the run.");
}

bool wick_started_mpi = false;
int live_communicators = 0;

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator() {
    if (!is_mpi_initialized()) {
      int provided = 0;
      check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided),
                "MPI_Init_thread");
      wick_started_mpi = true;
    }
    check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &world_), "MPI_Comm_dup");
    check_mpi(MPI_Comm_rank(world_, &rank_), "MPI_Comm_rank");
    check_mpi(MPI_Comm_size(world_, &size_), "MPI_Comm_size");
    ++live_communicators;
  }
  ~MpiCommunicator() override {
    const bool last = --live_communicators == 0;
    // After an exception, these would wait for ranks that will not come.
    if (std::uncaught_exceptions() > 0 || is_mpi_finalized()) return;
    MPI_Comm_free(&world_);
    if (wick_started_mpi && last) MPI_Finalize();
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void sum(std::span<float> values) override { add_up(values.data(), values.size(), MPI_FLOAT); }
  void sum(std::span<double> values) override { add_up(values.data(), values.size(), MPI_DOUBLE); }

  std::vector<std::string> gather(const std::string& text) override {
    const int length = as_count(text.size());
    std::vector<int> lengths(size_), starts(size_);
    check_mpi(MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, world()),
              "MPI_Allgather");
    std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
    std::string joined(starts.back() + lengths.back(), '\0');
    check_mpi(MPI_Allgatherv(text.data(), length, MPI_CHAR, joined.data(), lengths.data(),
                             starts.data(), MPI_CHAR, world()),
              "MPI_Allgatherv");
    std::vector<std::string> all(size_);
    for (int i = 0; i < size_; ++i) all[i] = joined.substr(starts[i], lengths[i]);
    return all;
  }

 private:
  static int as_count(size_t count) {
    TORCH_CHECK_VALUE(count <= INT32_MAX, "MPI cannot send ", count,
                      " numbers at once. Use smaller networks.");
    return static_cast<int>(count);
  }
  void add_up(void* values, size_t count, MPI_Datatype type) {
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, values, as_count(count), type, MPI_SUM, world()),
              "MPI_Allreduce");
  }
  MPI_Comm world() const {
    TORCH_CHECK(
        !is_mpi_finalized(),
        "MPI was finalised while its ranks were in use. Call MPI_Finalize after the last run.");
    return world_;
  }

  MPI_Comm world_ = MPI_COMM_NULL;
  int rank_ = 0, size_ = 1;
};
#endif

}  // namespace

std::unique_ptr<Communicator> launched_ranks() {
  const int asked = ranks_asked_for();
#if WICK_HAS_MPI
  TORCH_CHECK_VALUE(asked <= 1 || !is_mpi_finalized(),
                    "MPI has been finalised, and cannot start twice in one process. For several "
                    "runs, call MPI_Init before the first and MPI_Finalize after the last, or keep "
                    "one launched_ranks() alive across them.");
  if (asked > 1 || (is_mpi_initialized() && !is_mpi_finalized())) {
    auto ranks = std::make_unique<MpiCommunicator>();
    TORCH_CHECK_VALUE(ranks->size() >= asked, "The launcher started ", asked,
                      " ranks, and MPI sees ", ranks->size(),
                      ". Use the mpirun of the MPI that Wick was built with.");
    return ranks;
  }
#endif
  TORCH_CHECK_VALUE(
      asked <= 1, "This process is one of ", asked,
      " ranks, and Wick was built without MPI. Start it alone, or build with -DWICK_WITH_MPI=ON.");
  return std::make_unique<SingleRank>();
}

}  // namespace wick
