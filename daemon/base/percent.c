#include "daemon/base/percent.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/util.h"

char *percent_encode(const char *text)
{
    char *encoded = must_zalloc(3 * strlen(text) + 1);
    char *out = encoded;
    for (const unsigned char *in = (const unsigned char *)text; *in; in++) {
        if (isalnum(*in) || strchr("-._~/", *in))
            *out++ = (char)*in;
        else
            out += sprintf(out, "%%%02X", *in);
    }
    return encoded;
}

bool percent_decode(char *text, bool plus_is_space)
{
    char *out = text;
    for (const char *in = text; *in; in++, out++) {
        *out = *in;
        if (*in == '+' && plus_is_space) {
            *out = ' ';
        } else if (*in == '%') {
            if (!isxdigit((unsigned char)in[1]) || !isxdigit((unsigned char)in[2]))
                return false;
            *out = (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
            if (*out == '\0')
                return false;
            in += 2;
        }
    }
    *out = '\0';
    return true;
}
