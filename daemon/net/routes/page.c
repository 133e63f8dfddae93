/* page.c: the files of the web page. They hold no data, so they are open to all. */
#include "daemon/net/routes/reply.h"
#include "daemon/net/routes/routes.h"
#include "daemon/page/assets.h"

/* Should a payload ever get into the page as markup, it can neither run nor send anything. */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "                \
    "img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

static enum MHD_Result reply_asset(struct exchange *exchange)
{
    const struct asset *asset =
        asset_find(exchange->route == &route_page ? "index.html" : route_path_value(exchange));
    if (!asset) {
        rec_fail(&exchange->request.error, REC_NOT_FOUND, REC_NO_OFFSET,
                 "the page has no such file; it starts at /");
        return reply_problem(exchange);
    }
    struct MHD_Response *response = response_of_bytes(asset->data, asset->size);
    response_add_text(response, MHD_HTTP_HEADER_CONTENT_SECURITY_POLICY, POLICY);
    response_add_text(response, "Referrer-Policy", "no-referrer");
    response_add_text(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache");
    return reply_with(exchange, MHD_HTTP_OK, asset->type, response);
}

const struct route route_page = {
    .path = "/",
    .summary = "The web page.",
    .produces = {"text/html"},
    .reply = reply_asset,
};

const struct route route_page_asset = {
    .path = "/page/",
    .in_path = TAKES(NAME),
    .summary = "A script, a style sheet or a picture of the web page.",
    .produces = {"*/*"},
    .reply = reply_asset,
};
