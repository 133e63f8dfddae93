/* assets.h: the files of the web page, which the build embeds in the daemon. */
#ifndef DAEMON_PAGE_ASSETS_H
#define DAEMON_PAGE_ASSETS_H

#include <stddef.h>

struct asset {
    const char *name;
    const char *type; /* for Content-Type */
    const unsigned char *data;
    size_t size;
};

/* NULL if there is no such file. */
const struct asset *asset_find(const char *name);

#endif
