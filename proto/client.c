/* client.c: a client's lifetime, and its connection. */
#include "proto/client.h"

#include "proto/exchange.h"
#include "proto/transport.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_ADDRESSES 16

rec_status client_new(const char *address, const struct client_options *options,
                      struct client **client, rec_error *err)
{
    struct client_options given = options ? *options : (struct client_options){0};
    struct wire_hello hello = {.token = wire_str_of(given.token)};
    if (wire_put_hello(NULL, &hello) > WIRE_MAX_HELLO)
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET, "the token is too long");

    struct client *made = calloc(1, sizeof *made);
    if (made) {
        made->fd = -1;
        made->address = strdup(address);
        made->token = strdup(hello.token.text);
        made->connect_ms = given.connect_ms ? given.connect_ms : CLIENT_DEFAULT_CONNECT_MS;
        made->call_ms = given.call_ms ? given.call_ms : CLIENT_DEFAULT_CALL_MS;
    }
    if (!made || !made->address || !made->token) {
        client_free(made);
        return rec_fail(err, REC_BUSY, REC_NO_OFFSET, "out of memory for a client");
    }
    *client = made;
    return REC_OK;
}

void client_free(struct client *client)
{
    if (!client)
        return;
    client_disconnect(client);
    byte_buffer_fini(&client->request);
    byte_buffer_fini(&client->reply);
    byte_buffer_fini(&client->results);
    free(client->address);
    free(client->token);
    free(client);
}

void client_disconnect(struct client *client)
{
    if (client->fd >= 0)
        close(client->fd);
    client->fd = -1;
    client->limits = (struct wire_hello_reply){0};
}

bool client_is_connected(const struct client *client)
{
    return client->fd >= 0 && transport_is_quiet(client->fd);
}

const char *client_error_file(const struct client *client)
{
    return client->error_file;
}

static rec_status say_hello(struct client *client, uint64_t deadline, rec_error *err)
{
    struct wire_hello hello = {WIRE_VERSION, WIRE_VERSION, wire_str_of(client->token)};
    rec_status status = exchange_prepare(client, wire_put_hello(NULL, &hello), err);
    if (status != REC_OK)
        return status;
    wire_put_hello(client->request.data, &hello);

    struct exchange exchange = {
        .op = WIRE_HELLO, .max_reply = WIRE_MAX_HELLO, .deadline = deadline};
    status = exchange_run(client, &exchange, err);
    if (status != REC_OK)
        return status;
    if (!wire_get_hello_reply(exchange.reply, &client->limits))
        return exchange_bad_reply(client, "a malformed greeting", err);
    if (client->limits.version != WIRE_VERSION)
        return exchange_bad_reply(client, "a version that was not offered", err);
    return REC_OK;
}

static rec_status reconnect(struct client *client, rec_error *err)
{
    client_disconnect(client);
    struct address addresses[MAX_ADDRESSES];
    size_t count;
    rec_status status = address_resolve(client->address, CLIENT_DEFAULT_PORT, addresses,
                                        MAX_ADDRESSES, &count, err);
    if (status != REC_OK)
        return status;

    uint64_t deadline = transport_deadline(client->connect_ms);
    int error = transport_connect(addresses, count, deadline, &client->fd);
    if (error)
        return exchange_failed(client, "connecting to", error, err);
    status = say_hello(client, deadline, err);
    if (status != REC_OK)
        client_disconnect(client);
    return status;
}

rec_status client_connect(struct client *client, struct wire_hello_reply *limits, rec_error *err)
{
    client->error_file[0] = '\0';
    /* Noticing now that the server has left spares an append an unknown outcome. */
    rec_status status = client_is_connected(client) ? REC_OK : reconnect(client, err);
    if (status == REC_OK && limits)
        *limits = client->limits;
    return status;
}
