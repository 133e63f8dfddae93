#include "daemon/net/http_routes.h"

#include <string.h>

static const struct route *const routes[] = {
    &route_read,     &route_batch,  &route_append, &route_info,    &route_files,   &route_trace,
    &route_download, &route_health, &route_ready,  &route_publish, &route_discard,
};

static bool takes_path(const struct route *route, const char *path)
{
    size_t length = strlen(route->path);
    return !strncmp(path, route->path, length) && (route->path[length - 1] == '/' || !path[length]);
}

rec_status route_find(const char *method, const char *path, const struct route **route,
                      const char **allowed, rec_error *err)
{
    bool is_post = !strcmp(method, MHD_HTTP_METHOD_POST);
    bool is_get = !strcmp(method, MHD_HTTP_METHOD_GET) || !strcmp(method, MHD_HTTP_METHOD_HEAD);
    bool takes_post = false;
    bool takes_get = false;
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if (!takes_path(routes[i], path))
            continue;
        if (routes[i]->is_post ? is_post : is_get) {
            *route = routes[i];
            return REC_OK;
        }
        takes_post |= routes[i]->is_post;
        takes_get |= !routes[i]->is_post;
    }
    if (!takes_get && !takes_post)
        return rec_fail(
            err, REC_NOT_FOUND, REC_NO_OFFSET,
            "there is no such URL; try /files, /info?file=F or /records?file=F&index=0");
    *allowed = !takes_get ? "POST" : takes_post ? "GET, HEAD, POST" : "GET, HEAD";
    return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET, "this URL takes only %s", *allowed);
}

rec_status route_set_target(struct exchange *exchange)
{
    struct request *request = &exchange->request;
    const char *name = exchange->query.values[PARAM_FILE];
    rec_status status = request_add_targets(request, 1, &request->error);
    request->targets->name = must_strdup(name ? name : "");
    /* It is likelier an unset variable than a wish for the only file. */
    if (name && !*name)
        return rec_fail(&request->error, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "file= is empty; name a file that /files lists");
    if (status == REC_OK)
        status = query_generation(&exchange->query, &request->targets->generation, &request->error);
    return status;
}
