/* fuzz_multiline.c: the finder of multi-line statements, on any text and against a plain model. */
#include "lib/graph/multiline.h"
#include "tests/fuzz/fuzz.h"

static struct multiline *find(const void *source, size_t size, size_t *count)
{
    *count = multiline_find(source, size, NULL, 0);
    struct multiline *found = calloc(*count + 1, sizeof *found);
    REQUIRE(found && multiline_find(source, size, found, *count) == *count);
    for (size_t i = 0; i < *count; i++) {
        REQUIRE(found[i].start < found[i].end && found[i].end <= size);
        REQUIRE(i == 0 || found[i - 1].end < found[i].end);
    }
    return found;
}

/* Each byte picks a piece of Python, and the model knows which brackets count. */
static void compare_with_model(const uint8_t *data, size_t size)
{
    static const char *const pieces[] = {
        "(", ")", "\n", "\r\n", "# ') \n", "''' ')\n'''", "r'\\')' ", "f\"{x[\")\"]:'>{w}}{{\" ",
    };
    struct byte_buffer source = {0};
    int *balances = calloc(size + 1, sizeof *balances);
    REQUIRE(balances);
    size_t line = 0;
    int depth = 0;
    buffer_resize(&source, 0);
    for (size_t i = 0; i < size || depth > 0; i++) {
        const char *piece = pieces[i < size ? data[i] % 8 : 1];
        int step = (*piece == '(') - (*piece == ')');
        if (depth + step < 0 || depth + step > 100)
            continue;
        depth += step;
        balances[line] += step;
        line += strchr(piece, '\n') != NULL;
        buffer_add(&source, piece, strlen(piece));
        buffer_add(&source, " ", 1);
    }

    size_t count;
    size_t matched = 0;
    struct multiline *found = find(source.data, source.size, &count);
    for (size_t end = 0; end <= line; end++) {
        size_t start = end;
        int sum = balances[end];
        while (sum < 0)
            sum += balances[--start];
        if (start < end && sum == 0) {
            REQUIRE(matched < count && found[matched].end == end && found[matched].start == start);
            matched++;
        }
    }
    REQUIRE(matched == count);
    free(found);
    free(balances);
    byte_buffer_fini(&source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t count;
    free(find(data, size, &count));
    compare_with_model(data, smaller(size, 256));
    return 0;
}
