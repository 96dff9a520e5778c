#pragma once

namespace wick::detail {

/// From now on, the first SIGINT or SIGTERM only sets `stop_requested`; a second ends the process.
/// A file that outgrows its limit becomes an error to report, as a full disk is.
void catch_stop_signals();
bool stop_requested();

}  // namespace wick::detail
