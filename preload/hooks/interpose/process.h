/* How a process begins and ends: fork, exit, and the wait for a child. */
#pragma once

#include "hooks/base/hooks.h"

void process_install_handlers(void);

/* Before exec: lets the recorder measure the image that is about to go. After a failed exec: takes that back. */
void process_before_exec(void);
void process_after_failed_exec(void);
