#pragma once
#include <wick/core/communicator.h>

#include <memory>

namespace wick {

/// The ranks that mpirun or srun has started, or a single one if this process was started alone.
/// It throws if there are several and Wick was built without MPI.
///
/// It initialises MPI unless you have, and then the last of these to be destroyed finalises it. If
/// an exception destroys it, it does not: let the process exit, and the launcher ends the other
/// ranks. Once MPI is finalised, it throws if there are several ranks. Errors that MPI returns are
/// thrown.
std::unique_ptr<Communicator> launched_ranks();

}  // namespace wick
