/*
 * reading.h: the course of every request that reads files.
 *
 *   open the targets -> plan -> fetch -> check that the files did not change -> finish
 *
 * It goes back to the start when the plan needs more of an index, or a file has changed. So a reply
 * comes from one generation of each file, and from one that was current during the request.
 */
#ifndef DAEMON_READING_H
#define DAEMON_READING_H

#include "daemon/service/service.h"

struct reading_steps {
    /*
     * Fills request->fetch, which starts empty; or calls target_want_index(). Every target has a
     * view or an error. A failure is passed on to `finish`, once the views have proved current.
     */
    rec_status (*plan)(struct request *request);
    /* Ends in service_finish(), or leads to another reading_start(). */
    void (*finish)(struct request *request, rec_status planned);
};

void reading_start(struct request *request, const struct reading_steps *steps);

/* Asks for a view whose index reaches `goal`, and for another plan. */
void target_want_index(struct target *target, struct goal goal);
/* REC_OK if the target is open, at the generation that the request asked for. */
rec_status target_check(const struct target *target, rec_error *err);
/* Plans to fetch one extent into request->data. */
rec_status reading_plan_one(struct request *request, struct extent extent);
/* Remembers what a fetched extent showed about the payload that it starts with. */
void reading_note_payload(const struct extent *extent);

#endif
