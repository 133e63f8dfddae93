/* main.c: recordd serves TFRecord files. ARCHITECTURE.md is the map. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/banner.h"
#include "daemon/base/log.h"
#include "daemon/net/listener.h"
#include "daemon/server.h"
#include "daemon/service/access.h"
#include "daemon/store/cache/cache.h"
#include "daemon/store/root.h"
#include "daemon/store/write/journals.h"

#define EXIT_USAGE 2

static rec_status listen_on_all(enum protocol protocol, const struct texts *addresses,
                                bool may_be_public, rec_error *err)
{
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < addresses->count; i++)
        status = listener_add(protocol, addresses->items[i], may_be_public, err);
    return status;
}

static int serve(const struct options *options)
{
    rec_error error;
    bool may_be_public = options->token_file || options->allow_anonymous;
    rec_status status = root_init(options->path, options->follow_symlinks, &error);
    if (status == REC_OK && options->token_file)
        status = access_load(options->token_file, &error);
    if (status == REC_OK && options->writable)
        status = journals_init(options->state_dir, &error);
    bool has_files = status == REC_OK;
    if (status == REC_OK)
        status = listen_on_all(PROTOCOL_HTTP, &options->http, may_be_public, &error);
    if (status == REC_OK)
        status = listen_on_all(PROTOCOL_BINARY, &options->binary, may_be_public, &error);
    if (status == REC_OK) {
        cache_init(options->cache_dir, options->cache_size);
        char *banner = banner_compose_blocking(options->writable);
        status = server_run(options, banner, &error);
        free(banner);
        cache_fini();
    }
    listeners_abandon();
    journals_fini();
    access_fini();
    root_fini();
    if (status == REC_OK)
        return EXIT_SUCCESS;
    log_error("%s", error.detail);
    return has_files && status == REC_BAD_REQUEST ? EXIT_USAGE : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct options options;
    rec_error error;
    int result = EXIT_SUCCESS;
    if (options_parse(&options, argc, argv, &error) != REC_OK) {
        log_error("%s; see recordd --help", error.detail);
        result = EXIT_USAGE;
    } else if (options.help) {
        options_print_help();
    } else if (options.version) {
        puts("recordd " PACKAGE_VERSION);
    } else {
        log_set_level(options.log_level);
        result = serve(&options);
    }
    options_fini(&options);
    return result;
}
