// Any bytes as a binary JSON document and edits to it. What is printed must be UTF-8 on one line.
#include "decoder/value/json_diff.h"
#include "decoder/value/utf8.h"
#include "decoder/value/value.h"
#include "tests/fuzz/fuzz.h"

static void print(struct slice document) {
    struct buffer text = {0};
    if (value_add_json(&text, &(struct column){.kind = COLUMN_JSON}, document) != VALUE_DAMAGED)
        assert(utf8_is_valid(buffer_slice(&text)) && !memchr(text.data, '\n', text.length));
    buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct cursor input = cursor_over(slice_of(data, size));
    struct slice edits = cursor_take(&input, cursor_byte(&input)), document = cursor_rest(&input);
    struct buffer out = {0};
    print(document);
    if (json_diff_apply(&out, document, edits))
        print(buffer_slice(&out));
    (void)!json_diff_add_json(&out, edits);
    buffer_free(&out);
    return 0;
}
