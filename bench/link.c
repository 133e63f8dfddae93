#include "bench/link.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "proto/text.h"

void give_up(const char *what)
{
    fprintf(stderr, "%s: cannot %s: %s\n", program_invocation_short_name, what, strerror(errno));
    exit(1);
}

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

uint64_t number_of(const char *text, uint64_t most)
{
    uint64_t number = 0;
    errno = EINVAL;
    require(text_to_u64(text, &number) && number > 0 && number <= most, "use that number");
    return number;
}

struct address address_of(const char *text)
{
    struct address address;
    size_t found;
    errno = EINVAL;
    require(address_resolve(text, 0, &address, 1, &found, NULL) == REC_OK, "use that address");
    return address;
}

void send_all(int fd, const void *bytes, size_t size)
{
    require(send(fd, bytes, size, 0) == (ssize_t)size, "send");
}

void receive_all(int fd, void *into, size_t size)
{
    require(!size || recv(fd, into, size, MSG_WAITALL) == (ssize_t)size, "get a reply");
}

void disable_delay(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

int connect_plainly(const struct address *address)
{
    int fd = socket(address->storage.ss_family, SOCK_STREAM, 0);
    require(connect(fd, (const struct sockaddr *)&address->storage, address->size) == 0, "connect");
    disable_delay(fd);
    return fd;
}

int connect_and_greet(const struct address *address)
{
    uint8_t message[256];
    int fd = connect_plainly(address);
    send_all(fd, WIRE_MAGIC, WIRE_MAGIC_SIZE);
    receive_all(fd, message, WIRE_MAGIC_SIZE);
    struct wire_hello versions = {WIRE_VERSION, WIRE_VERSION, wire_str_of(NULL)};
    struct wire_header header = {.op = WIRE_HELLO};
    header.length = (uint32_t)wire_put_hello(message + WIRE_HEADER_SIZE, &versions);
    wire_put_header(message, &header);
    send_all(fd, message, WIRE_HEADER_SIZE + header.length);
    receive_all(fd, message, WIRE_HEADER_SIZE);
    wire_get_header(message, &header);
    require(header.status == REC_OK && header.length <= sizeof message, "be greeted");
    receive_all(fd, message, header.length);
    return fd;
}
