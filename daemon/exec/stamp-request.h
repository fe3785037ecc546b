/* Builds the requests to cgsched-stamp (protocol/stamp.h). */
#pragma once

#include "daemon/files/user-folder.h"
#include "daemon/model/model.h"

void stamp_request_check(const Core *core, const Attempt *attempt, const UserFolder *user_folder,
                         Dict *request);
/* `ending` is a success. With `is_adopted`, the command may have ended long ago. */
void stamp_request_record(const Attempt *attempt, const UserFolder *user_folder,
                          const Ending *ending, bool is_adopted, Dict *request);
