#include "base/async_close.h"

#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/thread.h"

enum {
    MAX_THREADS = 32
};

struct closing {
    int fd;
    uint64_t device;
    bool has_begun;
};

/* The limit is the process's, and its threads may outlast whoever had the descriptors. */
static struct {
    pthread_mutex_t lock;
    ARRAY(struct closing) queue; /* oldest first */
    size_t threads;
} closer = {PTHREAD_MUTEX_INITIALIZER};

static size_t index_of_first(uint64_t device)
{
    size_t index = 0;

    while (index < closer.queue.count && closer.queue.at[index].device != device)
        index++;
    return index;
}

/* Only the oldest of each device may begin. */
static struct closing *find_next(void)
{
    array_each (closing, &closer.queue) {
        if (!closing->has_begun && closing == &closer.queue.at[index_of_first(closing->device)])
            return closing;
    }
    return NULL;
}

static void *closer_main(void *unused)
{
    LOCK_SCOPE(&closer.lock);

    for (struct closing *next; (next = find_next());) {
        struct closing closing = *next;

        next->has_begun = true;
        pthread_mutex_unlock(&closer.lock);
        close(closing.fd);
        pthread_mutex_lock(&closer.lock);

        size_t index = index_of_first(closing.device);
        array_remove(&closer.queue, index);
    }
    closer.threads--;
    return NULL;
}

/* Returns whether a thread is needed for it. */
static bool enqueue(struct closing closing)
{
    LOCK_SCOPE(&closer.lock);
    bool needs_thread =
        index_of_first(closing.device) == closer.queue.count && closer.threads < MAX_THREADS;

    array_push(&closer.queue, closing);
    closer.threads += needs_thread;
    return needs_thread;
}

void async_close(int fd)
{
    pthread_t thread;

    if (fd < 0 || !enqueue((struct closing){fd, file_place_of(fd).device}))
        return;
    if (thread_try_start("profd-close", closer_main, NULL, &thread))
        pthread_detach(thread);
    else
        closer_main(NULL);
}
