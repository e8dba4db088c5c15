/* Why a thread that is not runnable waits, judged by evidence: its kernel stack first, and then its
 * system call, target and user stack. State D and I/O wait alone prove nothing. */
#pragma once

#include "capture/event.h"
#include "profile/dictionary.h"
#include "protocol/causes.h"

/* `stack` holds the thread's named frames. */
enum cause cause_of_wait(const struct thread_event *thread, const struct dictionary *dictionary,
                         uint32_t stack);
