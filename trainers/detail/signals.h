#pragma once

namespace wick::detail {

/// Gives SIGHUP back the setting that the process started with. UCX, which Open MPI links, takes
/// it for its own debugging as it is loaded.
void restore_signals();

/// From now on, the first SIGINT or SIGTERM only sets `stop_requested`; a second ends the process.
/// Any number of SIGHUPs set it too, unless they are ignored, as under nohup. A closed pipe, or a
/// file that outgrows its limit, only makes the write fail.
void catch_stop_signals();
bool stop_requested();

}  // namespace wick::detail
