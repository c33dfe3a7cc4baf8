// The tables that a write names, found by the words that can stand before one.
#include "decoder/base/memory.h"
#include "decoder/schema/syntax.h"

enum { MAX_DEPTH = 128 };

#define MODIFIERS "LOW_PRIORITY|HIGH_PRIORITY|DELAYED|IGNORE|QUICK|INTO|LATERAL"
#define LIST_ENDS                                                                                \
    "SET|WHERE|GROUP|ORDER|LIMIT|HAVING|WINDOW|UNION|EXCEPT|INTERSECT|VALUES|WITH|ON DUPLICATE " \
    "KEY UPDATE"

// Of one pair of parentheses.
struct level {
    bool is_query;    // FROM introduces tables, as it does not in EXTRACT(x FROM y)
    bool is_in_list;  // a comma does too
    bool wants_table; // one is next
};

struct walk {
    struct lexer *lexer;
    struct statement *statement;
    struct level levels[MAX_DEPTH];
    size_t depth;
    struct buffer own_names; // of common table expressions, each between NULs
};

static bool is_own_name(const struct walk *walk) {
    if (!walk->own_names.length)
        return false;
    struct lexer ahead = *walk->lexer;
    struct buffer name = {0};
    buffer_add_char(&name, '\0');
    lexer_take_text(&ahead, &name);
    buffer_add_char(&name, '\0');
    bool is_own = !lexer_sees(&ahead, ".") &&
                  memmem(walk->own_names.data, walk->own_names.length, name.data, name.length);
    buffer_free(&name);
    return is_own;
}

static void note_own_name(struct walk *walk) {
    enum { MAX_BYTES = 64 << 10 };
    struct lexer ahead = *walk->lexer;
    lexer_advance(&ahead);
    if (lexer_accept(&ahead, "(")) { // its columns
        while (lexer_sees_name(&ahead) || lexer_sees(&ahead, ","))
            lexer_advance(&ahead);
        lexer_accept(&ahead, ")");
    }
    if (!lexer_sees(&ahead, "AS (") || walk->own_names.length > MAX_BYTES)
        return;
    ahead = *walk->lexer;
    buffer_add_char(&walk->own_names, '\0');
    lexer_take_text(&ahead, &walk->own_names);
    buffer_add_char(&walk->own_names, '\0');
}

static void take_symbol(struct walk *walk, struct level *level) {
    uint8_t symbol = walk->lexer->token.data[0];
    lexer_advance(walk->lexer);
    if (symbol == '(' && walk->depth + 1 == MAX_DEPTH) {
        walk->lexer->is_lost = true;
    } else if (symbol == '(') {
        walk->levels[++walk->depth] = (struct level){false, level->wants_table, level->wants_table};
        level->wants_table = false;
    } else if (symbol == ')') {
        walk->depth -= walk->depth > 0;
    } else if (symbol == ',') {
        level->wants_table = level->is_in_list;
    }
}

static void take_word(struct walk *walk, struct level *level) {
    struct lexer *lexer = walk->lexer;
    if (lexer_accept(lexer, "SELECT STRAIGHT_JOIN|SELECT|DELETE")) {
        *level = (struct level){.is_query = true};
    } else if (lexer_accept(lexer, "FOR UPDATE|FOR JOIN|FOR ORDER|FOR GROUP|" MODIFIERS)) {
        return;
    } else if (lexer_accept(lexer, LIST_ENDS)) {
        level->is_in_list = level->wants_table = false;
    } else if (lexer_accept(lexer, "UPDATE|JOIN|STRAIGHT_JOIN") ||
               (level->is_query && lexer_accept(lexer, "FROM")) ||
               (level->is_in_list && !lexer_sees(lexer, "USING (") &&
                lexer_accept(lexer, "USING"))) {
        level->is_in_list = level->wants_table = true;
    } else if (lexer_accept(lexer, "TABLE")) {
        level->wants_table = true;
    } else if (level->wants_table && !lexer_sees(lexer, "DUAL|JSON_TABLE") && !is_own_name(walk)) {
        syntax_take_table(lexer, walk->statement);
        level->wants_table = false;
    } else {
        note_own_name(walk);
        level->wants_table = false;
        lexer_advance(lexer);
    }
}

void syntax_take_mentions(struct lexer *lexer, struct statement *statement) {
    struct walk walk = {.lexer = lexer, .statement = statement};
    walk.levels[0].wants_table = lexer_accept(lexer, "INSERT|REPLACE");
    while (lexer->kind != TOKEN_END && !lexer->is_lost) {
        if (lexer->kind == TOKEN_SYMBOL)
            take_symbol(&walk, &walk.levels[walk.depth]);
        else if (lexer_sees_name(lexer) && (*lexer->token.data < '0' || *lexer->token.data > '9' ||
                                            walk.levels[walk.depth].wants_table))
            take_word(&walk, &walk.levels[walk.depth]);
        else
            lexer_advance(lexer);
    }
    statement->opaque |= lexer->is_lost || !statement->table_count;
    buffer_free(&walk.own_names);
}
