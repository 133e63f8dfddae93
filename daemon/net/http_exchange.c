#include "daemon/net/http_exchange.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/net/routes/reply.h"
#include "daemon/net/routes/routes.h"

/* A client that is still sending would miss an early reply, so a refused body is read first. */
#define MAX_DISCARDED (512 * MIB)
#define MAX_ARGUMENTS 64
#define USUAL_TARGET 256

static _Thread_local struct {
    void (*wake)(void);
    unsigned busy;
    struct exchange *spare; /* malloc() is slow for blocks of this size */
} exchanges;

void exchanges_start(void (*wake)(void))
{
    exchanges.wake = wake;
}

void exchanges_stop(void)
{
    free(exchanges.spare);
}

bool exchanges_idle(void)
{
    return exchanges.busy == 0;
}

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

void *exchange_begin(void *unused, const char *target, struct MHD_Connection *connection)
{
    (void)unused;
    target = target ? target : "";
    size_t size = strlen(target);
    struct exchange *exchange = size <= USUAL_TARGET ? exchanges.spare : NULL;
    if (exchange)
        exchanges.spare = NULL;
    else
        exchange = must_have(malloc(sizeof *exchange + max_u64(size, USUAL_TARGET) + 1));
    memset(exchange, 0, sizeof *exchange);
    exchange->connection = connection;
    exchange->target_size = size;
    memcpy(exchange->target, target, size + 1);

    /* When the arguments fill its memory, libmicrohttpd neither replies nor closes. */
    unsigned arguments = 0;
    for (const char *at = target; (at = strchr(at, '&')); at++)
        arguments++;
    if (arguments > MAX_ARGUMENTS)
        shutdown(socket_of(connection), SHUT_RDWR);
    return exchange;
}

void exchange_end(void *unused, struct MHD_Connection *connection, void **context,
                  enum MHD_RequestTerminationCode code)
{
    (void)unused, (void)connection, (void)code;
    struct exchange *exchange = *context;
    if (!exchange)
        return;
    INVARIANT(!exchange->is_suspended);
    exchanges.busy -= exchange->phase >= PHASE_SUBMITTED;
    buf_fini(&exchange->body);
    request_fini(&exchange->request);
    free(exchanges.spare);
    exchanges.spare = exchange;
    *context = NULL;
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void answered_later(struct request *request)
{
    struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);
    if (exchange->hangup)
        uv_close((uv_handle_t *)exchange->hangup, free_handle);
    exchange->hangup = NULL;
    exchange->is_suspended = false;
    MHD_resume_connection(exchange->connection);
    exchanges.wake();
}

static void on_hangup(uv_poll_t *hangup, int status, int events)
{
    (void)status, (void)events;
    struct exchange *exchange = hangup->data;
    uv_poll_stop(hangup);
    service_hurry(&exchange->request);
}

/* libmicrohttpd does not see a client leave while its connection is suspended. */
static void watch_for_hangup(struct exchange *exchange)
{
    uv_poll_t *hangup = must_zalloc(sizeof *hangup);
    if (uv_poll_init(loop_uv(), hangup, socket_of(exchange->connection)) != 0) {
        free(hangup);
        return;
    }
    hangup->data = exchange;
    exchange->hangup = hangup;
    uv_poll_start(hangup, UV_DISCONNECT, on_hangup);
}

bool exchange_submit(struct exchange *exchange)
{
    struct request *request = &exchange->request;
    request->done = answered_later;
    if (service_submit(request))
        return true;
    exchange->is_suspended = true;
    MHD_suspend_connection(exchange->connection);
    if (request->op == OP_READ && request->read.wait_ms)
        watch_for_hangup(exchange);
    return false;
}

static rec_status check_body_size(struct exchange *exchange, uint64_t size)
{
    rec_error *err = &exchange->request.error;
    if (size <= exchange->max_body)
        return REC_OK;
    if (!exchange->route->take_body)
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "this request takes no body; to append, use POST /records");
    return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                    "the body is over the limit of %" PRIu64 " bytes, and nothing was done; %s",
                    exchange->max_body,
                    exchange->request.op == OP_APPEND && !exchange->is_framed
                        ? "--max-record sets the limit"
                        : "split it");
}

static rec_status prepare(struct exchange *exchange, const struct head *head, const char *method)
{
    struct request *request = &exchange->request;
    rec_error *err = &request->error;
    rec_status status = query_split(&exchange->query, exchange->target, err);
    if (status == REC_OK)
        status =
            route_find(method, exchange->query.path, &exchange->route, &exchange->allowed, err);
    const struct route *route = exchange->route;
    if (route && !route->prepare)
        return check_body_size(exchange, head->content_length);
    if (head_check_site(head, !strcmp(method, MHD_HTTP_METHOD_POST), err) != REC_OK) {
        exchange->allowed = NULL;
        return REC_FORBIDDEN;
    }
    if (!route)
        return status;

    request->op = route->op;
    request->access = head_access(head);
    status = service_admit(route->op, request->access, err);
    if (status == REC_OK)
        status = query_parse(&exchange->query, route->parameters, err);
    if (status == REC_OK)
        status = route->prepare(exchange);
    if (status == REC_OK && head->content_encoding &&
        strcasecmp(head->content_encoding, "identity") != 0)
        status = rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                          "a body is taken as it is; send it without Content-Encoding");
    return status == REC_OK ? check_body_size(exchange, head->content_length) : status;
}

static enum MHD_Result reply(struct exchange *exchange)
{
    exchanges.busy += exchange->phase < PHASE_SUBMITTED;
    exchange->phase = PHASE_REPLYING;
    if (exchange->refusal != REC_OK || exchange->request.status != REC_OK)
        return reply_problem(exchange);
    return exchange->route->reply(exchange);
}

/* A reply from here closes the connection, so most wait for the last call. */
static enum MHD_Result take_head(struct exchange *exchange, const char *method, const char *version)
{
    struct head head = {0};
    exchange->phase = PHASE_BODY;
    exchange->refusal = head_read(&head, exchange->connection, version, exchange->target_size,
                                  &exchange->request.error);
    if (exchange->refusal != REC_OK)
        return reply(exchange);
    exchange->refusal = prepare(exchange, &head, method);
    if (exchange->refusal != REC_OK &&
        (head.expects_continue || head.content_length > MAX_DISCARDED))
        return reply(exchange);
    return MHD_YES;
}

static enum MHD_Result take_piece(struct exchange *exchange, const char *piece, size_t size)
{
    struct buf *body = &exchange->body;
    exchange->received += size;
    if (exchange->refusal == REC_OK)
        exchange->refusal = check_body_size(exchange, exchange->received);
    if (exchange->refusal == REC_OK)
        exchange->refusal =
            buf_grow(body, size + REC_FOOTER_SIZE, exchange->max_body + REC_FRAME_OVERHEAD,
                     &exchange->request.error);
    if (exchange->refusal != REC_OK) {
        buf_fini(body);
        return exchange->received <= exchange->max_body + MAX_DISCARDED ? MHD_YES : MHD_NO;
    }
    memcpy(body->data + body->size, piece, size);
    body->size += size;
    return MHD_YES;
}

static enum MHD_Result take_end(struct exchange *exchange)
{
    if (exchange->refusal == REC_OK && exchange->route->take_body)
        exchange->refusal = exchange->route->take_body(exchange);
    if (exchange->refusal != REC_OK || !exchange->route->prepare)
        return reply(exchange);
    exchange->phase = PHASE_SUBMITTED;
    exchanges.busy++;
    return exchange_submit(exchange) ? reply(exchange) : MHD_YES;
}

enum MHD_Result exchange_continue(void *unused, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **context)
{
    (void)unused, (void)connection, (void)url;
    struct exchange *exchange = *context;
    size_t size = *upload_size;
    *upload_size = 0;
    if (exchange->phase == PHASE_HEAD)
        return take_head(exchange, method, version);
    if (exchange->phase == PHASE_BODY)
        return size ? take_piece(exchange, upload, size) : take_end(exchange);
    if (exchange->phase == PHASE_SUBMITTED && !exchange->is_suspended)
        return reply(exchange);
    return MHD_YES;
}
