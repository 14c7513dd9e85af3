#include "compactor/runner/druid/druid_failure.h"

#include <string.h>

#define CAUSED_BY "Caused by: "
#define SPECS_COUNTED "Ran ["

enum {
    MAX_CAUSE_BYTES = 700
};

static const char *first_line(const char *text, size_t length, struct arena *arena)
{
    size_t line_length = strcspn(text, "\r\n");
    length = MIN_OF(length, line_length);
    if (length <= MAX_CAUSE_BYTES)
        return arena_strndup(arena, text, length);
    /* Druid's long messages list segments in the middle, and say what is wrong at the ends. */
    int half = MAX_CAUSE_BYTES / 2;
    return arena_printf(arena, "%.*s ... %.*s", half, text, half, text + length - half);
}

static bool names_no_cause(const char *message)
{
    static const char *const openings[] = {SPECS_COUNTED, "Failed in phase[", "Failed with exception.",
                                           "Task execution process exited"};
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        if (text_starts_with(message, openings[i]))
            return true;
    }
    return message[0] == '\0';
}

const char *failure_in_message(const char *message, struct arena *arena)
{
    static const char opening[] = "Failed with exception [";
    static const char closing[] = "]. See indexer logs for details.";
    if (message == NULL || names_no_cause(message))
        return NULL;
    if (text_starts_with(message, opening) && text_ends_with(message, closing))
        return first_line(message + strlen(opening), strlen(message) - strlen(opening) - strlen(closing), arena);
    for (const char *deeper; (deeper = strstr(message, "\n" CAUSED_BY)) != NULL;)
        message = deeper + strlen("\n" CAUSED_BY);
    return first_line(message, SIZE_MAX, arena);
}

const char *failure_in_log(const char *log, struct arena *arena)
{
    /* What follows the count of failures is only the cleaning up. */
    const char *end = strstr(log, " " SPECS_COUNTED);
    const char *header = NULL;
    for (const char *line = log, *next; (next = strchr(line, '\n')) != NULL && (end == NULL || next < end);
         line = next + 1) {
        if (line[0] != '\t' && (text_starts_with(next, "\n\tat ") || text_starts_with(next, "\n\t... ")))
            header = line;
    }
    if (header == NULL)
        return NULL;
    return first_line(header + (text_starts_with(header, CAUSED_BY) ? strlen(CAUSED_BY) : 0), SIZE_MAX, arena);
}

/* Druid 37 queues a task before it lets it take locks, and another thread may try to start it in between. */
bool failure_is_false_start(const char *message)
{
    return text_starts_with(message, "Encountered error[") && strstr(message, " to inactive Task [") != NULL &&
           strstr(message, "] while waiting for task to be ready") != NULL;
}

enum task_outcome failure_outcome(const char *cause)
{
    /* Not the bare word: locks print as "revoked=false", and messages quote rows. */
    static const char *const lost_lock[] = {
        "revoked=true",
        "was revoked",
        "is revoked",
        "are revoked",
        "been revoked",
        "lock revoked",
        "is preempted",
        "already revoked",
        "Cannot acquire a lock",
        "LockPreempted",
        "not covered by locks[[]]",
        "failed to reacquire lock",
    };
    for (size_t i = 0; i < COUNT_OF(lost_lock); i++) {
        if (strcasestr(cause, lost_lock[i]) != NULL)
            return OUTCOME_PREEMPTED;
    }
    return text_starts_with(cause, "Shutdown request from user") ? OUTCOME_CANCELLED : OUTCOME_FAILED;
}
