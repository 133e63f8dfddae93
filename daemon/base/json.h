/* json.h: adds values to cJSON objects without the losses of its own functions. */
#ifndef DAEMON_JSON_H
#define DAEMON_JSON_H

#include <cJSON.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Every digit is kept; cJSON's numbers are doubles. */
void json_add_u64(cJSON *object, const char *key, uint64_t value);
/* Bytes that are not UTF-8 become U+FFFD. */
cJSON *json_of_text(const char *text);
void json_add_text(cJSON *object, const char *key, const char *text);
/* A file_path; and, if that is not UTF-8, an encoded_path that is ready for a URL. */
void json_add_path(cJSON *object, const char *name);
/* A generation or a snapshot. */
void json_add_version(cJSON *object, const char *key, uint64_t version);
/* Adds a new object to `array`. */
cJSON *json_add_entry(cJSON *array);
/* Prints `json` without spaces, and deletes it. */
void json_write(FILE *out, cJSON *json);

bool json_is_utf8(const char *text);

#endif
