#include "common/fault.h"

#include "common/log.h"
#include "common/text.h"

#include <signal.h>
#include <string.h>

#ifndef TAMP_FAULT_POINTS
#define TAMP_FAULT_POINTS 0
#endif

bool fault_point(const char *name, enum error_kind kind, struct error *err)
{
    static atomic_long passed;
    const char *order = TAMP_FAULT_POINTS ? getenv("TAMP_FAULT") : NULL;
    const char *colon = order != NULL ? strchr(order, ':') : NULL;
    if (colon == NULL)
        return true;
    char *prefix;
    long nth = strtol(colon + 1, &prefix, 10);
    if (!text_starts_with(name, prefix + (*prefix == ':')) || ++passed != nth)
        return true;
    log_warning("fault_injected", "%s at %s", order, name);
    if (text_starts_with(order, "fail:"))
        return error_set(err, kind, "injected fault at %s", name);
    raise(text_starts_with(order, "stop:") ? SIGSTOP : SIGKILL);
    return true;
}
