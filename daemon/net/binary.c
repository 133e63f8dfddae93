/* binary.c: one connection's input, output and backpressure. */
#include "daemon/net/binary.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/net/binary_call.h"
#include "daemon/net/binary_encode.h"
#include "daemon/net/census.h"
#include "daemon/net/deadline.h"
#include "daemon/net/tcp.h"

#define MAX_CALLS 256
#define MAX_UNSENT MIB
#define MAX_WEIGHT (64 * MIB)
#define READ_SIZE (32 * KIB)
#define THRIFTY_READ_SIZE 512
#define MAX_PARTS 128
#define MAX_UNWELCOME 8
/* With no memory left, a connection still gets a little input, and one call to say `busy` with. */
#define CONNECTION_COST (sizeof(struct connection) + THRIFTY_READ_SIZE + sizeof(struct call) + KIB)

enum stage {
    EXPECT_MAGIC,
    EXPECT_HELLO,
    SERVING,
    REFUSED, /* send the error, and ignore all input until the client leaves */
    CLOSED
};

struct connection {
    uv_poll_t poll;
    int fd;
    int events;
    enum stage stage;
    enum access access;
    struct list link;
    struct list dirty_link;
    struct deadline deadline;
    bool is_hung_up; /* the client will send no more, though some input may be unread */
    bool is_input_over;
    bool is_poll_closed;
    bool is_unwelcome; /* it is over a limit, and kept only until its HELLO can be answered */

    struct buf in;
    size_t in_start;     /* what lies before has been handled */
    uint64_t to_discard; /* the rest of a refused body */

    struct list waiting; /* calls that the service has */
    struct list replies;
    unsigned call_count; /* in both lists */
    uint64_t weight;     /* of the calls that are waiting */
    uint64_t unsent;
    uint64_t sent_of_first;
};

static _Thread_local struct {
    struct list all;
    struct list dirty; /* have new replies, which go out together before the loop sleeps */
    uv_prepare_t flusher;
    unsigned unwelcome;
} connections;

static void free_if_unused(struct connection *connection)
{
    if (connection->is_poll_closed && list_empty(&connection->waiting))
        free(connection);
}

static void poll_closed(uv_handle_t *poll)
{
    struct connection *connection = poll->data;
    connection->is_poll_closed = true;
    free_if_unused(connection);
}

static void hurry_all(struct connection *connection)
{
    connection->is_hung_up = true;
    LIST_EACH(node, &connection->waiting)
        service_hurry(&CONTAINER_OF(node, struct call, link)->request);
}

static void close_connection(struct connection *connection)
{
    if (connection->stage == CLOSED)
        return;
    connection->stage = CLOSED;
    uv_close((uv_handle_t *)&connection->poll, poll_closed);
    close(connection->fd);
    if (connection->is_unwelcome)
        connections.unwelcome--;
    else
        census_leave_with(CONNECTION_COST);
    deadline_set(&connection->deadline, DEADLINE_NONE);
    list_remove(&connection->link);
    list_remove(&connection->dirty_link);
    buf_fini(&connection->in);
    while (!list_empty(&connection->replies))
        call_free(CONTAINER_OF(list_shift(&connection->replies), struct call, link));
    hurry_all(connection);
}

static void queue_reply(struct call *call, rec_status status)
{
    struct connection *connection = call->connection;
    list_remove(&call->link);
    if (connection->stage == CLOSED || call->is_abandoned) {
        call_free(call);
        return;
    }
    call_encode(call, status);
    list_append(&connection->replies, &call->link);
    connection->unsent += call->head.size + call->frames.size;
}

static void answered_later(struct request *request)
{
    struct call *call = CONTAINER_OF(request, struct call, request);
    struct connection *connection = call->connection;
    connection->weight -= call->weight;
    if (connection->deadline.kind == DEADLINE_PARTING)
        deadline_set(&connection->deadline, DEADLINE_PARTING);
    queue_reply(call, request->status);
    if (connection->stage == CLOSED)
        free_if_unused(connection);
    else if (list_empty(&connection->dirty_link))
        list_append(&connections.dirty, &connection->dirty_link);
}

static struct call *begin_call(struct connection *connection, const struct wire_header *header)
{
    connection->call_count++;
    if (connection->deadline.kind == DEADLINE_INPUT)
        deadline_set(&connection->deadline, DEADLINE_NONE);
    return call_new(connection, header);
}

static void dispatch(struct call *call, struct wire_bytes body)
{
    struct connection *connection = call->connection;
    struct request *request = &call->request;
    if (connection->is_unwelcome) {
        connection->stage = REFUSED;
        queue_reply(call, rec_fail(&request->error, REC_BUSY, REC_NO_OFFSET,
                                   "there are too many connections; retry shortly"));
        return;
    }
    if (connection->stage == EXPECT_HELLO) {
        connection->access = call_greet(call, body);
        connection->stage = connection->access == ACCESS_NONE ? REFUSED : SERVING;
        queue_reply(call, connection->stage == REFUSED ? request->error.status : REC_OK);
        return;
    }
    rec_status status = call_decode(call, connection->access, body);
    request->done = answered_later;
    request->is_hurried = connection->is_hung_up;
    if (status != REC_OK || service_submit(request)) {
        queue_reply(call, status != REC_OK ? status : request->status);
        return;
    }
    list_append(&connection->waiting, &call->link);
    connection->weight += call->weight = request->weight;
}

static void refuse_body(struct connection *connection, const struct wire_header *header,
                        const rec_error *error)
{
    struct call *call = begin_call(connection, header);
    call->request.error = *error;
    connection->in_start += WIRE_HEADER_SIZE;
    connection->to_discard = header->length;
    if (connection->stage == EXPECT_HELLO)
        connection->stage = REFUSED;
    queue_reply(call, error->status);
}

static void compact_input(struct connection *connection)
{
    struct buf *in = &connection->in;
    if (connection->in_start == 0)
        return;
    in->size -= connection->in_start;
    memmove(in->data, in->data + connection->in_start, in->size);
    connection->in_start = 0;
}

static size_t read_size(void)
{
    return budget_is_tight() ? THRIFTY_READ_SIZE : READ_SIZE;
}

/* The buffer grows with the bytes that have arrived, not with the length that they claim. */
static rec_status make_room_for(struct connection *connection, const struct wire_header *header,
                                rec_error *err)
{
    compact_input(connection);
    size_t whole = WIRE_HEADER_SIZE + (size_t)header->length;
    return buf_grow(&connection->in, min_u64(read_size(), whole - connection->in.size), whole, err);
}

/* Returns whether it took anything from the input. */
static bool take_message(struct connection *connection, const uint8_t *start, size_t available)
{
    if (available < WIRE_HEADER_SIZE)
        return false;
    struct wire_header header;
    wire_get_header(start, &header);
    uint64_t limit = connection->stage == EXPECT_HELLO ? WIRE_MAX_HELLO : binary_max_body();
    rec_error error;
    if (header.length > limit) {
        rec_fail(
            &error, REC_TOO_LARGE, REC_NO_OFFSET,
            "this message has %" PRIu32 " bytes, and may have %" PRIu64 "%s", header.length, limit,
            limit == binary_max_body() && limit < service_max_body() ? " with this --memory" : "");
    } else if (available - WIRE_HEADER_SIZE >= header.length) {
        connection->in_start += WIRE_HEADER_SIZE + (size_t)header.length;
        dispatch(begin_call(connection, &header),
                 (struct wire_bytes){start + WIRE_HEADER_SIZE, header.length});
        return true;
    } else if (make_room_for(connection, &header, &error) == REC_OK) {
        return false;
    }
    refuse_body(connection, &header, &error);
    return true;
}

static bool take_magic(struct connection *connection, const uint8_t *start, size_t available)
{
    bool is_sound = memcmp(start, WIRE_MAGIC, min_u64(available, WIRE_MAGIC_SIZE)) == 0;
    if (is_sound && available < WIRE_MAGIC_SIZE)
        return false;
    /* A new socket has room for four bytes. */
    if (!is_sound || send(connection->fd, WIRE_MAGIC, WIRE_MAGIC_SIZE, 0) != WIRE_MAGIC_SIZE) {
        close_connection(connection);
        return false;
    }
    connection->in_start += WIRE_MAGIC_SIZE;
    connection->stage = EXPECT_HELLO;
    return true;
}

/* When memory is short, a client that does not read holds one reply, not hundreds. */
static bool has_room(const struct connection *connection)
{
    if ((connection->unsent || connection->weight) && budget_is_tight())
        return false;
    return connection->call_count < MAX_CALLS && connection->unsent < MAX_UNSENT &&
           connection->weight < min_u64(MAX_WEIGHT, budget_size() / 64);
}

static bool take_input(struct connection *connection)
{
    size_t available = connection->in.size - connection->in_start;
    if (connection->stage == CLOSED || available == 0)
        return false;
    if (connection->stage == REFUSED)
        connection->to_discard = available;
    if (connection->to_discard) {
        size_t discarded = min_u64(available, connection->to_discard);
        connection->in_start += discarded;
        connection->to_discard -= discarded;
        return true;
    }
    const uint8_t *start = connection->in.data + connection->in_start;
    return connection->stage == EXPECT_MAGIC ? take_magic(connection, start, available)
                                             : take_message(connection, start, available);
}

static size_t gather(const struct connection *connection, struct iovec *parts, size_t *total)
{
    size_t count = 0;
    uint64_t to_skip = connection->sent_of_first;
    LIST_EACH(node, &connection->replies) {
        const struct call *call = CONTAINER_OF(node, struct call, link);
        const struct wire_bytes pieces[] = {{call->head.data, call->head.size}, call->frames};
        for (size_t i = 0; i < COUNT_OF(pieces) && count < MAX_PARTS; i++) {
            size_t skipped = min_u64(to_skip, pieces[i].size);
            to_skip -= skipped;
            if (skipped == pieces[i].size)
                continue;
            parts[count++] =
                (struct iovec){(void *)(pieces[i].data + skipped), pieces[i].size - skipped};
            *total += pieces[i].size - skipped;
        }
    }
    return count;
}

/* Returns whether the socket took all that it was offered. */
static bool send_replies(struct connection *connection)
{
    struct iovec parts[MAX_PARTS];
    size_t total = 0;
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = gather(connection, parts, &total)};
    ssize_t sent = sendmsg(connection->fd, &message, 0);
    if (sent < 0) {
        if (errno != EAGAIN && errno != EINTR)
            close_connection(connection);
        return false;
    }
    connection->deadline.moved += (uint64_t)sent;
    connection->unsent -= (uint64_t)sent;
    connection->sent_of_first += (uint64_t)sent;
    while (!list_empty(&connection->replies)) {
        const struct call *call = CONTAINER_OF(connection->replies.next, struct call, link);
        if (connection->sent_of_first < call->head.size + call->frames.size)
            break;
        connection->sent_of_first -= call->head.size + call->frames.size;
        connection->call_count--;
        call_free(CONTAINER_OF(list_shift(&connection->replies), struct call, link));
    }
    /* Closing with input unread would reset the connection, and could destroy the error. */
    if (connection->stage == REFUSED && connection->unsent == 0)
        shutdown(connection->fd, SHUT_WR);
    return (size_t)sent == total;
}

/* A client that owes nothing may stay for ever. */
static enum deadline_kind deadline_for(const struct connection *connection, bool is_reading)
{
    if (connection->is_unwelcome)
        return DEADLINE_PARTING;
    if (connection->unsent)
        return DEADLINE_OUTPUT;
    if (connection->is_hung_up && connection->call_count)
        return DEADLINE_PARTING;
    bool is_amid_message = connection->in.size || connection->to_discard;
    return connection->stage != SERVING || (is_reading && is_amid_message) ? DEADLINE_INPUT
                                                                           : DEADLINE_NONE;
}

static void on_events(uv_poll_t *poll, int status, int events);

/* Handles the input that is there, sends what the socket takes, and waits for what comes next. */
static void pump(struct connection *connection)
{
    list_remove(&connection->dirty_link);
    bool is_reading;
    for (bool is_flowing = true;;) {
        while ((is_reading = has_room(connection)) && take_input(connection))
            continue;
        if (connection->stage == CLOSED || connection->unsent == 0 || !is_flowing)
            break;
        is_flowing = send_replies(connection);
    }
    bool is_told = connection->is_unwelcome && connection->stage == REFUSED;
    if ((connection->is_input_over || is_told) && connection->call_count == 0)
        close_connection(connection);
    if (connection->stage == CLOSED)
        return;
    if (connection->in_start == connection->in.size) {
        buf_fini(&connection->in);
        connection->in_start = 0;
    }
    int events = (connection->unsent ? UV_WRITABLE : 0) |
                 (connection->is_hung_up ? 0 : UV_DISCONNECT) |
                 (is_reading && !connection->is_input_over ? UV_READABLE : 0);
    if (events != connection->events)
        uv_poll_start(&connection->poll, events, on_events);
    connection->events = events;
    enum deadline_kind kind = deadline_for(connection, is_reading);
    if (kind != connection->deadline.kind)
        deadline_set(&connection->deadline, kind);
}

static void receive(struct connection *connection)
{
    struct buf *in = &connection->in;
    compact_input(connection);
    if (!in->data && buf_reserve(in, read_size(), NULL) != REC_OK)
        buf_insist(in, THRIFTY_READ_SIZE);
    if (in->size == in->capacity)
        return;
    ssize_t got = recv(connection->fd, in->data + in->size, in->capacity - in->size, 0);
    if (got > 0) {
        in->size += (size_t)got;
        connection->deadline.moved += connection->stage == REFUSED ? 0 : (size_t)got;
    } else if (got == 0) {
        connection->is_input_over = true;
        hurry_all(connection);
    } else if (errno != EAGAIN && errno != EINTR) {
        close_connection(connection);
    }
}

static void on_events(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    if (status < 0) {
        close_connection(connection);
        return;
    }
    if (events & UV_DISCONNECT)
        hurry_all(connection);
    if (events & UV_READABLE && connection->stage != CLOSED)
        receive(connection);
    pump(connection);
}

static void flush_dirty(uv_prepare_t *flusher)
{
    (void)flusher;
    while (!list_empty(&connections.dirty))
        pump(CONTAINER_OF(list_shift(&connections.dirty), struct connection, dirty_link));
}

static rec_status fail_parting(const struct call *call, rec_error *err)
{
    bool is_change = call_is_change(call);
    return rec_fail(err, is_change ? REC_OUTCOME_UNKNOWN : REC_BUSY, REC_NO_OFFSET,
                    "this is still under way %d s after the client stopped sending; retry%s, and "
                    "keep the connection open until the reply",
                    PARTING_S, is_change ? " with the same producer and sequence" : "");
}

/* The service cannot drop a request that waits for an index, so another call answers for it. */
static void abandon_calls(struct connection *connection)
{
    LIST_EACH(node, &connection->waiting) {
        struct call *call = CONTAINER_OF(node, struct call, link);
        if (call->is_abandoned)
            continue;
        call->is_abandoned = true;
        call->weight = 0;
        struct call *stand_in = call_new(connection, &call->header);
        queue_reply(stand_in, fail_parting(call, &stand_in->request.error));
    }
    connection->weight = 0;
    pump(connection);
}

static void expired(struct deadline *deadline, enum deadline_kind kind)
{
    struct connection *connection = CONTAINER_OF(deadline, struct connection, deadline);
    if (kind == DEADLINE_PARTING && !connection->is_unwelcome)
        abandon_calls(connection);
    else
        close_connection(connection);
}

static void adopt(int fd, bool is_unwelcome)
{
    struct connection *connection = must_zalloc(sizeof *connection);
    if (uv_poll_init(loop_uv(), &connection->poll, fd) != 0) {
        close(fd);
        free(connection);
        return;
    }
    connection->poll.data = connection;
    connection->fd = fd;
    connection->is_unwelcome = is_unwelcome;
    deadline_init(&connection->deadline, fd, expired);
    list_init(&connection->dirty_link);
    list_init(&connection->waiting);
    list_init(&connection->replies);
    list_append(&connections.all, &connection->link);
    if (is_unwelcome) {
        connections.unwelcome++;
        receive(connection);
    } else {
        census_enter_with(CONNECTION_COST);
        tcp_probe_when_silent(fd, deadline_timeout_s());
    }
    pump(connection);
    if (connections.unwelcome > MAX_UNWELCOME)
        close_connection(connection);
}

void binary_adopt(int fd)
{
    adopt(fd, !census_has_room(CONNECTION_COST));
}

void binary_turn_away(int fd)
{
    adopt(fd, true);
}

void binary_start(void)
{
    deadlines_start();
    list_init(&connections.all);
    list_init(&connections.dirty);
    uv_prepare_init(loop_uv(), &connections.flusher);
    uv_prepare_start(&connections.flusher, flush_dirty);
}

bool binary_idle(void)
{
    LIST_EACH(node, &connections.all) {
        if (CONTAINER_OF(node, struct connection, link)->call_count)
            return false;
    }
    return true;
}

void binary_stop(void)
{
    LIST_EACH(node, &connections.all)
        close_connection(CONTAINER_OF(node, struct connection, link));
    uv_close((uv_handle_t *)&connections.flusher, NULL);
    deadlines_stop();
}
