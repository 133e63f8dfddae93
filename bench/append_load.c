/*
 * append_load.c: appends the frames of a file over and over through the binary protocol, with one
 * request in flight on each connection. Like redis-benchmark, it uses one thread.
 */
#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>

#include "cli/histogram.h"
#include "proto/address.h"
#include "proto/text.h"
#include "proto/wire.h"

#define MAX_CONNECTIONS 256
#define MAX_MESSAGE (1 << 20)

static uint8_t request[MAX_MESSAGE];
static size_t request_size;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "append_load: cannot %s: %s\n", what, strerror(errno));
    exit(1);
}

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* Replies are small, and each is sent in one piece. */
static void take_reply(int fd)
{
    uint8_t reply[4096];
    struct wire_header header;
    ssize_t size = recv(fd, reply, sizeof reply, 0);
    require(size >= WIRE_HEADER_SIZE, "get a reply");
    wire_get_header(reply, &header);
    require(header.status == REC_OK && size == WIRE_HEADER_SIZE + header.length, "append");
}

static void send_all(int fd, const void *bytes, size_t size)
{
    require(send(fd, bytes, size, 0) == (ssize_t)size, "send");
}

static int connect_to(const struct address *address)
{
    int on = 1;
    uint8_t hello[64];
    int fd = socket(address->storage.ss_family, SOCK_STREAM, 0);
    require(connect(fd, (const struct sockaddr *)&address->storage, address->size) == 0, "connect");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    send_all(fd, WIRE_MAGIC, WIRE_MAGIC_SIZE);
    require(recv(fd, hello, WIRE_MAGIC_SIZE, MSG_WAITALL) == WIRE_MAGIC_SIZE, "be greeted");
    struct wire_hello versions = {WIRE_VERSION, WIRE_VERSION, wire_str_of(NULL)};
    size_t size = wire_put_hello(hello + WIRE_HEADER_SIZE, &versions);
    wire_put_header(hello, &(struct wire_header){.length = (uint32_t)size, .op = WIRE_HELLO});
    send_all(fd, hello, WIRE_HEADER_SIZE + size);
    take_reply(fd);
    return fd;
}

static void prepare_request(const char *name, const char *frames_path)
{
    uint8_t *body = request + WIRE_HEADER_SIZE;
    size_t size = wire_put_append(body, 0, &(struct wire_append){.file = wire_str_of(name)});
    FILE *frames = fopen(frames_path, "rb");
    require(frames, "open the frames");
    size += fread(body + size, 1, MAX_MESSAGE - WIRE_HEADER_SIZE - size, frames);
    fclose(frames);
    wire_put_header(request, &(struct wire_header){.length = (uint32_t)size, .op = WIRE_APPEND});
    request_size = WIRE_HEADER_SIZE + size;
}

int main(int argc, char **argv)
{
    struct address address;
    size_t found;
    uint64_t connections;
    uint64_t seconds;
    if (argc != 6 || address_resolve(argv[1], 0, &address, 1, &found, NULL) != REC_OK ||
        !text_to_u64(argv[4], &connections) || connections > MAX_CONNECTIONS ||
        !text_to_u64(argv[5], &seconds)) {
        fputs("usage: append_load ADDRESS FILE FRAMES CONNECTIONS SECONDS\n", stderr);
        return 2;
    }
    prepare_request(argv[2], argv[3]);
    static struct histogram latencies;
    static int fds[MAX_CONNECTIONS];
    static uint64_t sent_ns[MAX_CONNECTIONS];
    int poller = epoll_create1(0);
    for (uint32_t i = 0; i < connections; i++) {
        fds[i] = connect_to(&address);
        epoll_ctl(poller, EPOLL_CTL_ADD, fds[i], &(struct epoll_event){EPOLLIN, {.u32 = i}});
    }

    uint64_t started_ns = now_ns();
    uint64_t answered = 0;
    for (uint32_t i = 0; i < connections; i++) {
        sent_ns[i] = now_ns();
        send_all(fds[i], request, request_size);
    }
    while (connections > 0) {
        struct epoll_event events[MAX_CONNECTIONS];
        int count = epoll_wait(poller, events, MAX_CONNECTIONS, 30000);
        require(count > 0, "get a reply in time");
        for (int i = 0; i < count; i++, answered++) {
            uint32_t which = events[i].data.u32;
            take_reply(fds[which]);
            uint64_t now = now_ns();
            histogram_add(&latencies, now - sent_ns[which]);
            sent_ns[which] = now;
            if (now - started_ns < seconds * 1000000000U)
                send_all(fds[which], request, request_size);
            else
                connections--;
        }
    }
    printf("{\"requests\": %" PRIu64 ", \"seconds\": %f, \"p99_us\": %f}\n", answered,
           (double)(now_ns() - started_ns) / 1e9,
           (double)histogram_percentile(&latencies, 99) / 1e3);
    return 0;
}
