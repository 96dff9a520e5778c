#pragma once
// The path at which the first release had this header.
#include <wick/config/config.h>
