/* Tells a service manager how the daemon is doing, by systemd's sd_notify protocol. */
#pragma once

/* Sends a state such as "READY=1" to $NOTIFY_SOCKET, if that is set. A failure is only logged. */
void notify_manager(const char *state);
