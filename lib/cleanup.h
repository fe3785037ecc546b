/* Cleanup attributes for the library's objects. They are for this source tree, and not installed.
 */
#pragma once

#include "base/macro.h"
#include "cgsched.h"

DEFINE_CLEANUP(cgsched_client *, cgsched_close)
DEFINE_CLEANUP(cgsched_options *, cgsched_options_free)
DEFINE_CLEANUP(cgsched_record *, cgsched_record_free)
DEFINE_CLEANUP(cgsched_future *, cgsched_future_free)
DEFINE_CLEANUP(cgsched_result *, cgsched_result_free)
#define _cleanup_options_ _cleanup_(cgsched_options_freep)
#define _cleanup_record_ _cleanup_(cgsched_record_freep)
#define _cleanup_future_ _cleanup_(cgsched_future_freep)
#define _cleanup_result_ _cleanup_(cgsched_result_freep)
