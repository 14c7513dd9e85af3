/* notify.h: tells a service manager how tampd is doing, by systemd's sd_notify protocol. Silent without one. */
#pragma once

#include <stdint.h>

/* `state` is lines such as "READY=1". */
void notify_send(const char *state);
/* How often "WATCHDOG=1" is expected, with a margin; 0 if it is not. */
int64_t notify_watchdog_period_ms(void);
