/* op_info.c: describes a file once it is indexed. The answer is the facts in the target's view. */
#include "daemon/service/operations.h"
#include "daemon/service/reading.h"

static rec_status plan(struct request *request)
{
    struct target *target = request->targets;
    rec_status status = target_check(target, &request->error);
    if (status == REC_OK && target->view->facts.end.status == REC_NOT_RECORD_FILE) {
        request->error = target->view->facts.end;
        status = REC_NOT_RECORD_FILE;
    }
    return status;
}

void op_info(struct request *request)
{
    static const struct reading_steps steps = {plan, service_finish};
    /* This also passes over the cached view, which may not know of damage that was just seen. */
    target_want_index(request->targets, GOAL_WHOLE_FILE);
    reading_start(request, &steps);
}
