#include "daemon/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "daemon/base/util.h"
#include "daemon/store/cache/cache.h"
#include "proto/text.h"

enum kind {
    SWITCH,
    TEXT,
    TEXTS,
    NUMBER,
    SIZE,
    SECONDS,
    RANGE,
    LEVEL
};

#define FIELD(name) offsetof(struct options, name)

static const struct flag {
    const char *name;
    enum kind kind;
    size_t field;
    const char *argument;
    const char *help;
    uint64_t least, most;
} flags[] = {
    {"http", TEXTS, FIELD(http), "ADDR", "HOST:PORT or unix:/path; default 127.0.0.1:7380", 0, 0},
    {"binary", TEXTS, FIELD(binary), "ADDR", "the binary protocol; default 127.0.0.1:7381", 0, 0},
    {"writable", SWITCH, FIELD(writable), "", "allow appends; else nothing under PATH changes", 0,
     0},
    {"append-to", TEXTS, FIELD(append_to), "GLOB",
     "files that no other program writes, for where that\ncannot be detected", 0, 0},
    {"threads", NUMBER, FIELD(threads), "N", "event loops; default one per usable core", 1, 1024},
    {"cache-dir", TEXT, FIELD(cache_dir), "DIR",
     "indexes, inflated copies and snapshots; default from\nsystemd, else XDG", 0, 0},
    {"cache-size", SIZE, FIELD(cache_size), "SIZE", "default a tenth of the free disk", 0,
     INT64_MAX},
    {"state-dir", TEXT, FIELD(state_dir), "DIR",
     "journals and saved tails, for --writable; default from\nsystemd, else XDG", 0, 0},
    {"memory", SIZE, FIELD(memory), "SIZE", "for requests and replies; default half of memory", MIB,
     INT64_MAX},
    {"max-record", SIZE, FIELD(max_record), "SIZE", "the largest payload; default 256M", 1,
     3 * GIB},
    {"max-connections", NUMBER, FIELD(max_connections), "N",
     "default half of the limit on open files", 1, INT32_MAX},
    {"client-timeout", SECONDS, FIELD(client_timeout_ms), "SECONDS",
     "how long a slow client is waited for; default 60", 1, 86400},
    {"token-file", TEXT, FIELD(token_file), "FILE", "lines \"read TOKEN\" and \"write TOKEN\"", 0,
     0},
    {"allow-anonymous", SWITCH, FIELD(allow_anonymous), "", "listen beyond loopback without tokens",
     0, 0},
    {"allow-host", TEXTS, FIELD(allow_host), "NAME", "another Host name to accept without tokens",
     0, 0},
    {"follow-symlinks", SWITCH, FIELD(follow_symlinks), "",
     "let reads follow links that leave PATH", 0, 0},
    {"log-level", LEVEL, FIELD(log_level), "LEVEL", "error, warning, info (the default) or debug",
     0, 0},
    {"profile-range", RANGE, FIELD(profile_range), "START:END",
     "profile record requests from number START, counted\nfrom 0, up to but not including END", 0,
     0},
    {"profile-out", TEXT, FIELD(profile_out), "FILE",
     "save the profile there, as Chrome trace JSON", 0, 0},
    {"profile-exit", SWITCH, FIELD(profile_exit), "", "stop once the range is profiled", 0, 0},
    {"api-def", TEXT, FIELD(api_def), "FILE", "text-format ApiDef overrides for /ops", 0, 0},
    {"help", SWITCH, FIELD(help), "", "show this text", 0, 0},
    {"version", SWITCH, FIELD(version), "", "show the version", 0, 0},
};

static void *field_of(struct options *options, const struct flag *flag)
{
    return (char *)options + flag->field;
}

static void add_text(struct texts *texts, const char *text)
{
    texts->items = must_have(reallocarray(texts->items, texts->count + 2, sizeof(char *)));
    if (text)
        texts->items[texts->count++] = must_strdup(text);
    texts->items[texts->count] = NULL;
}

static rec_status set_number(const struct flag *flag, const char *text, uint64_t *value,
                             rec_error *err)
{
    if (!(flag->kind == SIZE ? text_to_size : text_to_u64)(text, value))
        return rec_fail(
            err, REC_BAD_REQUEST, REC_NO_OFFSET, "--%s takes %s, not \"%s\"", flag->name,
            flag->kind == SIZE ? "a size such as 4096, 64K, 256M or 2G" : "a number", text);
    if (*value < flag->least || *value > flag->most)
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET, "--%s must be at %s %llu, not %s",
                        flag->name, *value < flag->least ? "least" : "most",
                        (unsigned long long)(*value < flag->least ? flag->least : flag->most),
                        text);
    return REC_OK;
}

static bool text_to_range(const char *text, struct range *range)
{
    char *start = must_strdup(text);
    char *colon = strchr(start, ':');
    if (colon)
        *colon = '\0';
    bool is_range = colon && text_to_u64(start, &range->start) &&
                    text_to_u64(colon + 1, &range->end) && range->start < range->end;
    free(start);
    return is_range;
}

static rec_status refuse(const struct flag *flag, const char *expected, const char *text,
                         rec_error *err)
{
    return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET, "--%s takes %s, not \"%s\"", flag->name,
                    expected, text);
}

static rec_status set_flag(struct options *options, const struct flag *flag, const char *text,
                           rec_error *err)
{
    void *field = field_of(options, flag);
    if (flag->kind == SWITCH) {
        *(bool *)field = true;
    } else if (!*text) {
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET, "--%s is empty", flag->name);
    } else if (flag->kind == TEXT) {
        free(*(char **)field);
        *(char **)field = must_strdup(text);
    } else if (flag->kind == TEXTS) {
        add_text(field, text);
    } else if (flag->kind == SECONDS) {
        uint64_t *ms = field;
        if (!text_to_ms(text, ms) || *ms == 0 || *ms > flag->most * 1000)
            return refuse(flag, "seconds, above 0 and up to 86400", text, err);
    } else if (flag->kind == RANGE) {
        if (!text_to_range(text, field))
            return refuse(flag, "START:END with START below END, such as 100:200", text, err);
    } else if (flag->kind == LEVEL) {
        if (!log_level_named(text, field))
            return refuse(flag, "error, warning, info or debug", text, err);
    } else {
        return set_number(flag, text, field, err);
    }
    return REC_OK;
}

static void fill_defaults(struct options *options)
{
    add_text(&options->http, options->http.count ? NULL : "127.0.0.1:7380");
    add_text(&options->binary, options->binary.count ? NULL : "127.0.0.1:7381");
    add_text(&options->append_to, NULL);
    add_text(&options->allow_host, NULL);
    if (!options->threads)
        options->threads = uv_available_parallelism();
    if (!options->max_record)
        options->max_record = REC_DEFAULT_MAX_RECORD;
    if (!options->memory) {
        uint64_t limit = uv_get_constrained_memory();
        options->memory = min_u64(uv_get_total_memory(), limit ? limit : UINT64_MAX) / 2;
    }
}

rec_status options_parse(struct options *options, int argc, char **argv, rec_error *err)
{
    enum {
        FIRST_FLAG = 256
    };
    struct option known[COUNT_OF(flags) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        known[i] =
            (struct option){flags[i].name, flags[i].kind != SWITCH, NULL, FIRST_FLAG + (int)i};
    *options = (struct options){
        .cache_size = CACHE_DEFAULT_SIZE, .client_timeout_ms = 60000, .log_level = LEVEL_INFO};
    rec_status status = REC_OK;
    for (int found;
         status == REC_OK && (found = getopt_long(argc, argv, ":h", known, NULL)) >= 0;) {
        if (found >= FIRST_FLAG)
            status = set_flag(options, &flags[found - FIRST_FLAG], optarg, err);
        else if (found == 'h')
            options->help = true;
        else if (found == '?' && optopt > 0 && optopt < FIRST_FLAG)
            status = rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET, "-%c is not an option", optopt);
        else
            status = rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET, "%s %s", argv[optind - 1],
                              found == ':' ? "needs a value" : "is not an option");
    }
    if (status != REC_OK || options->help || options->version)
        return status;
    if (argc - optind != 1)
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "give one PATH to serve: a directory, or a single file");
    if (options->profile_exit && !options->profile_range.end)
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "--profile-exit needs --profile-range");
    options->path = must_strdup(argv[optind]);
    fill_defaults(options);
    return REC_OK;
}

void options_fini(struct options *options)
{
    free(options->path);
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        if (flag->kind == TEXT)
            free(*(char **)field_of(options, flag));
        if (flag->kind != TEXTS)
            continue;
        struct texts *texts = field_of(options, flag);
        for (size_t i = 0; i < texts->count; i++)
            free(texts->items[i]);
        free(texts->items);
    }
}

void options_print_help(void)
{
    puts("Usage: recordd [OPTIONS] PATH\n"
         "Serves the TFRecord files in the directory PATH, or the one file PATH.\n");
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        int width = printf("  --%s %s", flag->name, flag->argument);
        if (width >= 24) {
            putchar('\n');
            width = 0;
        }
        for (const char *line = flag->help; *line; width = 0) {
            int length = (int)strcspn(line, "\n");
            printf("%*s%.*s\n", 24 - width, "", length, line);
            line += length + (line[length] == '\n');
        }
    }
    puts("\nK, M and G are powers of 1024. Flags that take ADDR, GLOB or NAME may be repeated.");
}
