/* assets.c: finds a file of the web page in the table that embed.sh writes. */
#include "daemon/page/assets.h"

#include <string.h>

static const struct asset assets[] = {
#include "daemon/page/assets.inc"
};

const struct asset *asset_find(const char *name)
{
    for (size_t i = 0; i < sizeof(assets) / sizeof(assets[0]); i++) {
        if (strcmp(assets[i].name, name) == 0)
            return &assets[i];
    }
    return NULL;
}
