/* command.h: runs a shell command for what it prints. */
#pragma once

#include "common/buffer.h"

#include <stdint.h>

/* Appends its standard output to `output`; its other streams are /dev/null. It fails unless it exits with 0 in time,
 * and is otherwise killed with all that it started. No message repeats the command, which may hold a secret. */
bool command_run(const char *command, int64_t timeout_ms, size_t max_bytes, struct buffer *output, struct error *err);
