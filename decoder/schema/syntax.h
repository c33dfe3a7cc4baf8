// The parts of the reader of statements. Each takes what binlogd needs and steps over the rest.
// The server has accepted the statement, so nothing is validated; where the text is not what a
// part expects, the lexer is lost, and the statement's tables become unknown.
#pragma once

#include "decoder/schema/lexer.h"

// Takes a table's name, adds it to the statement unless it is there, and gives its index.
size_t syntax_take_table(struct lexer *lexer, struct statement *statement);
void syntax_add_move(struct statement *statement, size_t from, size_t to, const char *from_column,
                     const char *to_column);

// Takes a CHARACTER SET or COLLATE clause, if one is next.
bool syntax_accept_charset(struct lexer *lexer, struct charset_choice *choice);
// A column's type and attributes, to the end of the clause. Gives whether it says PRIMARY KEY.
bool syntax_take_column(struct lexer *lexer, struct column_edit *edit);

// What follows CREATE TABLE, and ALTER TABLE.
void syntax_take_creation(struct lexer *lexer, struct statement *statement);
void syntax_take_alteration(struct lexer *lexer, struct statement *statement);

// The tables that a query or a write names, from here to the statement's end.
void syntax_take_mentions(struct lexer *lexer, struct statement *statement);
