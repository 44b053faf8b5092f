/* From text to fields. Reading their values is in fields.c. */
#include "formats/caffe/prototxt.h"

#include <string.h>

#include "base/limits.h"

typedef struct parser {
    const char *at, *end;
    int line;
    fv_arena *arena;
    fv_error *err;
} parser;

enum {
    END = -1
};

static bool is_one_of(int c, const char *set)
{
    return c > 0 && strchr(set, c);
}

static int current(const parser *p)
{
    return p->at < p->end ? (unsigned char)*p->at : END;
}

/* The next character that is neither space nor comment. It stays unread. */
static int peek(parser *p)
{
    for (bool in_comment = false;; p->at++) {
        const int c = current(p);
        const bool ends_line = c == '\n' || c == '\r';
        if (c == END || !(in_comment || is_one_of(c, "# \t\n\r\f\v")))
            return c;
        in_comment = (in_comment || c == '#') && !ends_line;
        p->line += ends_line && !(c == '\r' && p->at + 1 < p->end && p->at[1] == '\n');
    }
}

static bool take(parser *p, int c)
{
    const bool found = peek(p) == c;
    p->at += found;
    return found;
}

static fv_status unexpected(parser *p, const char *wanted)
{
    const int c = peek(p);
    if (c == END)
        return fv_fail(p->err, FV_ERR_FORMAT, "line %d: expected %s, but the file ends", p->line,
                       wanted);
    if (c < ' ' || c > '~')
        return fv_fail(p->err, FV_ERR_FORMAT,
                       "line %d: expected %s, not the byte 0x%02x; a prototxt is plain ASCII, with "
                       "no curly quotes or non-breaking spaces",
                       p->line, wanted, c);
    return fv_fail(p->err, FV_ERR_FORMAT, "line %d: expected %s, not '%c'", p->line, wanted, c);
}

static bool is_in_word(int c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           is_one_of(c, "_+-.");
}

/* A key, a number or a bare name. */
static fv_status parse_word(parser *p, const char *wanted, const char **out)
{
    if (!is_in_word(peek(p)))
        return unexpected(p, wanted);
    const char *start = p->at;
    while (is_in_word(current(p)))
        p->at++;
    *out = fv_arena_printf(p->arena, "%.*s", (int)(p->at - start), start);
    return *out ? FV_OK : fv_out_of_memory(p->err);
}

static int digit_value(int c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    return is_one_of(c, "abcdefABCDEF") ? 9 + (c & 7) : 16;
}

/* What the characters after a backslash stand for. */
static char unescape(parser *p)
{
    static const char letters[] = "abfnrtv";
    const int c = current(p);
    const int base = c == 'x' ? 16 : 8;
    if (digit_value(c) >= 8 && c != 'x') {
        p->at += c != END;
        return (char)(is_one_of(c, letters) ? "\a\b\f\n\r\t\v"[strchr(letters, c) - letters] : c);
    }
    p->at += base == 16;
    int value = 0;
    for (int digits = base == 16 ? 2 : 3; digits > 0 && digit_value(current(p)) < base; digits--)
        value = value * base + digit_value(*p->at++);
    return (char)value;
}

/* Reads adjacent quoted strings as one. With a NULL `text`, it only finds their length. */
static fv_status scan_strings(parser *p, char *text, size_t *length)
{
    *length = 0;
    for (int quote = peek(p); is_one_of(quote, "\"'"); quote = peek(p)) {
        for (p->at++; current(p) != quote; ++*length) {
            if (current(p) == END || current(p) == '\n')
                return fv_fail(p->err, FV_ERR_FORMAT, "line %d: a quote is not closed", p->line);
            char c = *p->at++;
            if (c == '\\')
                c = unescape(p);
            if (text)
                text[*length] = c;
        }
        p->at++;
    }
    return FV_OK;
}

static fv_status parse_scalar(parser *p, const char **out)
{
    if (!is_one_of(peek(p), "\"'"))
        return parse_word(p, "a value", out);
    size_t length = 0;
    parser ahead = *p;
    FV_TRY(scan_strings(&ahead, NULL, &length));
    char *text = FV_ARENA_NEW(p->arena, char, length + 1);
    *out = text;
    return text ? scan_strings(p, text, &length) : fv_out_of_memory(p->err);
}

static fv_status parse_block(parser *p, fv_field *block, int closer, int depth);

/* Adds one value of `key` at `*tail`, and moves that on. */
static fv_status parse_value(parser *p, const char *key, fv_field ***tail, int depth)
{
    fv_field *field = FV_ARENA_NEW(p->arena, fv_field, 1);
    if (!field)
        return fv_out_of_memory(p->err);
    *field = (fv_field){.key = key, .line = p->line};
    **tail = field;
    *tail = &field->next;
    if (take(p, '{'))
        return parse_block(p, field, '}', depth + 1);
    if (take(p, '<'))
        return parse_block(p, field, '>', depth + 1);
    return parse_scalar(p, &field->value);
}

static fv_status parse_field(parser *p, fv_field ***tail, int depth)
{
    const char *key = NULL;
    FV_TRY(parse_word(p, "a key", &key));
    if (!take(p, ':') && !is_one_of(peek(p), "{<["))
        return unexpected(p, "':' or '{'");
    if (!take(p, '['))
        return parse_value(p, key, tail, depth);

    for (bool more = peek(p) != ']'; more; more = take(p, ','))
        FV_TRY(parse_value(p, key, tail, depth));
    return take(p, ']') ? FV_OK : unexpected(p, "',' or ']'");
}

static fv_status parse_block(parser *p, fv_field *block, int closer, int depth)
{
    FV_TRY(fv_limit_check(&fv_limit_nesting, depth, p->err, "line %d: the nesting of blocks",
                          p->line));
    fv_field **tail = &block->first;
    while (peek(p) != closer) {
        if (peek(p) == END)
            return fv_fail(p->err, FV_ERR_FORMAT, "line %d: the file ends before '%s' is closed",
                           block->line, block->key);
        FV_TRY(parse_field(p, &tail, depth));
        if (!take(p, ','))
            take(p, ';');
    }
    p->at += closer != END;
    return FV_OK;
}

static bool starts_with(const char *text, size_t size, const char *prefix)
{
    return size >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

fv_status fv_prototxt_parse(const char *text, size_t size, fv_arena *arena, fv_field **root,
                            fv_error *err)
{
    if (starts_with(text, size, "\xff\xfe") || starts_with(text, size, "\xfe\xff"))
        return fv_fail(err, FV_ERR_FORMAT, "it is saved as UTF-16; save it as UTF-8");
    const size_t mark = starts_with(text, size, "\xef\xbb\xbf") ? 3 : 0;
    parser p = {text + mark, text + size, 1, arena, err};
    *root = FV_ARENA_NEW(arena, fv_field, 1);
    return *root ? parse_block(&p, *root, END, 0) : fv_out_of_memory(err);
}
