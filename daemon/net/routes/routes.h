/* routes.h: the URLs. Each route turns an exchange into a request, and its result back. */
#ifndef DAEMON_HTTP_ROUTES_H
#define DAEMON_HTTP_ROUTES_H

#include "daemon/net/http_exchange.h"

struct route {
    bool is_post;     /* else GET and HEAD */
    const char *path; /* with a final slash, it takes all paths below it */
    enum op op;
    unsigned parameters;
    /* Fills the request from the query. NULL for a route that is open to all and asks no service.
     */
    rec_status (*prepare)(struct exchange *exchange);
    /* Fills the request from exchange->body. NULL for a route that takes none. */
    rec_status (*take_body)(struct exchange *exchange);
    /* Called if the request succeeded. */
    enum MHD_Result (*reply)(struct exchange *exchange);
};

extern const struct route route_read, route_batch, route_append;
extern const struct route route_info, route_files, route_trace, route_health, route_ready;
extern const struct route route_download, route_publish, route_discard;

/* If the path is known but the method is wrong, sets `allowed` to the right ones. */
rec_status route_find(const char *method, const char *path, const struct route **route,
                      const char **allowed, rec_error *err);
#define ACCEPTS_SOURCE                                                                             \
    (ACCEPTS(FILE) | ACCEPTS(GENERATION) | ACCEPTS(DATASET) | ACCEPTS(SNAPSHOT) | ACCEPTS(PARTIAL))
/* Sets the request's one target from those parameters. */
rec_status route_set_target(struct exchange *exchange);

#endif
