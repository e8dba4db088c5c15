/* Closes descriptors without waiting: on FUSE and network file systems, even that can hang. */
#pragma once

/* Does nothing with -1. A device that hangs holds one thread, and delays no other device. Any
 * thread may call it. */
void async_close(int fd);
