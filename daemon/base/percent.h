/* percent.h: percent-encoding, as in URLs. */
#ifndef DAEMON_PERCENT_H
#define DAEMON_PERCENT_H

#include <stdbool.h>

/* Leaves slashes alone. The result is safe in a URL, a header and a shell; the caller frees it. */
char *percent_encode(const char *text);
/* Decodes in place. Fails on a malformed escape and on %00. */
bool percent_decode(char *text, bool plus_is_space);

#endif
