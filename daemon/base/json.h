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
/* A generation or a snapshot. */
void json_add_version(cJSON *object, const char *key, uint64_t version);
/* Adds a new object to `array`. */
cJSON *json_add_entry(cJSON *array);
/* Prints `json` without spaces, and deletes it. */
void json_write(FILE *out, cJSON *json);

bool json_is_utf8(const char *text);
/* Accepts an integer below 2^53 in size, or any 63-bit one as a decimal string. */
bool json_to_i64(const cJSON *item, int64_t *value);

#endif
