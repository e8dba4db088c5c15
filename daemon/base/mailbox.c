#include "base/mailbox.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

static bool post(struct mailbox *mailbox, void *request, int64_t deadline_ns)
{
    LOCK_SCOPE(&mailbox->lock);

    while (mailbox->waiting && clock_wait_until(&mailbox->changed, &mailbox->lock, deadline_ns))
        continue;
    if (mailbox->waiting)
        return false;
    mailbox->waiting = request;
    return true;
}

bool mailbox_send(struct mailbox *mailbox, void *request, int64_t deadline_ns)
{
    if (!post(mailbox, request, deadline_ns))
        return false;
    mailbox->ring(mailbox->server);

    LOCK_SCOPE(&mailbox->lock);
    while (mailbox->waiting == request &&
           clock_wait_until(&mailbox->changed, &mailbox->lock, deadline_ns))
        continue;
    if (mailbox->waiting == request) {
        mailbox->waiting = NULL;
        pthread_cond_broadcast(&mailbox->changed);
        return false;
    }
    while (mailbox->in_service == request)
        pthread_cond_wait(&mailbox->changed, &mailbox->lock);
    return true;
}

void *mailbox_take(struct mailbox *mailbox)
{
    LOCK_SCOPE(&mailbox->lock);

    return mailbox->in_service = TAKE(mailbox->waiting);
}

void mailbox_done(struct mailbox *mailbox)
{
    LOCK_SCOPE(&mailbox->lock);

    mailbox->in_service = NULL;
    pthread_cond_broadcast(&mailbox->changed);
}
