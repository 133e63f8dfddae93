/* text_token.h: splits protobuf's text format, with TensorFlow's <<END blocks, into tokens. */
#ifndef LIB_GRAPH_TEXT_TOKEN_H
#define LIB_GRAPH_TEXT_TOKEN_H

#include "record.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,   /* a name, or a number without its sign */
    TOKEN_STRING, /* a run of quoted strings and blocks, decoded and joined */
    TOKEN_SIGN    /* one character of punctuation */
};

struct tokens {
    const char *at;
    const char *end;
    size_t at_line;

    /* The current token. */
    enum token_kind kind;
    char *text; /* followed by a 0; a string may hold more of them */
    size_t size;
    size_t line; /* where it starts, from 1 */
};

/* Stops before the first token. `scratch` has size + 1 bytes, and holds each token in turn. */
void tokens_init(struct tokens *tokens, const char *text, size_t size, char *scratch);
rec_status tokens_next(struct tokens *tokens, rec_error *err);

static inline bool tokens_have(const struct tokens *tokens, char sign)
{
    return tokens->kind == TOKEN_SIGN && tokens->text[0] == sign;
}

/* Adds ", not " and the current token to the detail in `err`. */
void tokens_tell(const struct tokens *tokens, rec_error *err);
/* Fails with REC_BAD_REQUEST, and a detail that starts "line N: ". */
rec_status text_fail(rec_error *err, size_t line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
