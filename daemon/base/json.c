#include "daemon/base/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/percent.h"
#include "daemon/base/util.h"
#include "proto/text.h"

#define REPLACEMENT "\xef\xbf\xbd"

void json_add_u64(cJSON *object, const char *key, uint64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, value);
    must_have(cJSON_AddRawToObject(object, key, digits));
}

cJSON *json_of_text(const char *text)
{
    char *valid = must_zalloc(3 * strlen(text) + 1);
    char *out = valid;
    while (*text) {
        size_t length = text_utf8_length(text);
        out = length ? mempcpy(out, text, length) : stpcpy(out, REPLACEMENT);
        text += length ? length : 1;
    }
    cJSON *json = must_have(cJSON_CreateString(valid));
    free(valid);
    return json;
}

void json_add_text(cJSON *object, const char *key, const char *text)
{
    must_have(cJSON_AddItemToObject(object, key, json_of_text(text)) ? object : NULL);
}

void json_add_path(cJSON *object, const char *name)
{
    json_add_text(object, "file_path", name);
    if (json_is_utf8(name))
        return;
    char *encoded = percent_encode(name);
    json_add_text(object, "encoded_path", encoded);
    free(encoded);
}

void json_add_version(cJSON *object, const char *key, uint64_t version)
{
    char digits[17];
    snprintf(digits, sizeof digits, "%016" PRIx64, version);
    json_add_text(object, key, digits);
}

cJSON *json_add_entry(cJSON *array)
{
    cJSON *entry = must_have(cJSON_CreateObject());
    cJSON_AddItemToArray(array, entry);
    return entry;
}

void json_write(FILE *out, cJSON *json)
{
    char *text = must_have(cJSON_PrintUnformatted(json));
    fputs(text, out);
    cJSON_free(text);
    cJSON_Delete(json);
}

bool json_is_utf8(const char *text)
{
    for (size_t length; (length = text_utf8_length(text));)
        text += length;
    return !*text;
}
