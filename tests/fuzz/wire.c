#include "fuzz/wire.h"

#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"

/* Absent without libFuzzer, where nothing is mutated. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* The mutator's own comparisons would crowd the target's out of libFuzzer's tables. */
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("coverage", "address"))), \
                             apply_to = function)
#endif

enum {
    VARINT = 0,
    FIXED64 = 1,
    BYTES = 2,
    FIXED32 = 5,
    MOST_BYTES = 1 << 16,
    MOST_FIELDS = 1 << 13,
    MOST_DEPTH = 16,
};

typedef struct field {
    size_t start, body, end; /* the body follows the tag and any length */
    uint64_t tag, value;
    uint64_t path; /* a hash of its tag and those around it, which stands for its type */
    int parent;    /* -1 for an outermost field */
    bool is_text, is_message;
} field;

typedef struct message {
    uint8_t bytes[MOST_BYTES];
    size_t size;
    field fields[MOST_FIELDS];
    int count;
} message;

static unsigned random_state;

static size_t below(size_t end)
{
    return end ? (size_t)rand_r(&random_state) % end : 0;
}

#define ONE_OF(array) (array)[below(FV_COUNT(array))]

static int64_t edge_integer(int64_t old)
{
    static const int64_t edges[] = {INT64_MIN,     INT32_MIN, -INT32_MAX, -65536,        127,
                                    128,           255,       256,        1000,          32767,
                                    46341,         65536,     1 << 24,    (1 << 24) + 1, 1 << 30,
                                    INT32_MAX - 1, INT32_MAX, 1LL << 31,  UINT32_MAX,    1LL << 32,
                                    1LL << 53,     1LL << 62, INT64_MAX};
    const int64_t choices[] = {ONE_OF(edges), (int64_t)below(7) - 3, (int64_t)below(4),
                               (int64_t)below(34), (int64_t)((uint64_t)old + below(3) - 1)};
    return ONE_OF(choices);
}

static float edge_real(void)
{
    static const float edges[] = {0,       -0.0f,   1,        -1,        0.5f,  2,
                                  3,       1e-3f,   1e-45f,   FLT_MIN,   65536, 0x1p31f,
                                  0x1p63f, FLT_MAX, INFINITY, -INFINITY, NAN,   -1e30f};
    return ONE_OF(edges);
}

static bool read_varint(const uint8_t *bytes, size_t *at, size_t end, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        *value |= (uint64_t)(bytes[*at] & 0x7f) << shift;
        if (bytes[(*at)++] < 0x80)
            return true;
    }
    return false;
}

static size_t write_varint(uint8_t *to, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        to[size++] = (uint8_t)(value | 0x80);
    to[size] = (uint8_t)value;
    return size + 1;
}

static bool read_field(const uint8_t *bytes, size_t at, size_t end, field *out)
{
    *out = (field){.start = at};
    if (!read_varint(bytes, &at, end, &out->tag) || out->tag < 8 || out->tag >= 8 * 128)
        return false;
    const uint64_t type = out->tag & 7;
    uint64_t length = type == FIXED32 ? 4 : type == FIXED64 ? 8 : 0;
    if (type == BYTES && !read_varint(bytes, &at, end, &length))
        return false;
    out->body = at;
    if (type == VARINT && !read_varint(bytes, &at, end, &out->value))
        return false;
    out->end = at + length;
    return (type <= BYTES || type == FIXED32) && length <= end - at;
}

fuzz_bytes fuzz_wire_field(const uint8_t *data, size_t size, unsigned number)
{
    for (field next = {0}; read_field(data, next.end, size, &next);)
        if (next.tag == (number << 3 | BYTES))
            return (fuzz_bytes){data + next.body, next.end - next.body};
    return (fuzz_bytes){data, 0};
}

static bool is_text(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (!isprint(bytes[i]) && (i == 0 || bytes[i] != '\n'))
            return false;
    return true;
}

/* Lists the fields from `at` to `end`. Whatever parses, and is not text, counts as a message. */
static bool list_fields(message *m, size_t at, size_t end, int parent, int depth)
{
    const int first = m->count;
    while (at < end) {
        field *next = &m->fields[m->count];
        if (m->count == MOST_FIELDS || !read_field(m->bytes, at, end, next)) {
            m->count = first;
            return false;
        }
        const int index = m->count++;
        next->parent = parent;
        next->path = (parent < 0 ? 0 : m->fields[parent].path) % 1000003 * 1031 + next->tag;
        if ((next->tag & 7) == BYTES) {
            next->is_text = is_text(m->bytes + next->body, next->end - next->body);
            next->is_message = !next->is_text && depth < MOST_DEPTH &&
                               list_fields(m, next->body, next->end, index, depth + 1);
        }
        at = next->end;
    }
    return true;
}

static bool open_message(message *m, const uint8_t *data, size_t size)
{
    if (size > MOST_BYTES)
        return false;
    memmove(m->bytes, data, size);
    m->size = size;
    m->count = 0;
    return list_fields(m, 0, size, -1, 0) && m->count > 0;
}

static bool splice(message *m, size_t start, size_t end, const void *bytes, size_t size)
{
    if (m->size - (end - start) + size > MOST_BYTES)
        return false;
    memmove(m->bytes + start + size, m->bytes + end, m->size - end);
    memcpy(m->bytes + start, bytes, size);
    m->size += size - (end - start);
    return true;
}

/* Replaces bytes inside the field `parent`. Only fields that end before them stay valid. */
static void replace(message *m, int parent, size_t start, size_t end, const void *bytes,
                    size_t size)
{
    static uint8_t copy[MOST_BYTES];
    const size_t old_size = m->size;
    if (!splice(m, start, end, memcpy(copy, bytes, size), size))
        return;
    for (; parent >= 0; parent = m->fields[parent].parent) {
        const field *around = &m->fields[parent];
        uint8_t head[20];
        size_t length = write_varint(head, around->tag);
        length += write_varint(head + length, around->end - around->body + m->size - old_size);
        splice(m, around->start, around->body, head, length);
    }
}

static void set_varint(message *m, const field *f, uint64_t value)
{
    uint8_t bytes[10];
    replace(m, f->parent, f->body, f->end, bytes, write_varint(bytes, value));
}

/* Another field of the same type, or for text sometimes any other text. NULL if there is none. */
static const field *find_like(const message *m, const field *like)
{
    const bool any_text = like->is_text && below(2);
    const field *found = NULL;
    size_t seen = 0;
    for (const field *f = m->fields; f < m->fields + m->count; f++)
        if (f != like && (any_text ? f->is_text : f->path == like->path) && below(++seen) == 0)
            found = f;
    return found;
}

/* Changes a size wherever it is stated, and scales the arrays beside it, so that they still fit. */
static void change_size(message *m, uint64_t old, uint64_t size)
{
    static uint8_t grown[MOST_BYTES];
    for (int i = m->count - 1; i >= 0; i--) {
        const field f = m->fields[i];
        if (f.tag != (1 << 3 | VARINT) || f.value != old || f.end != f.body + 1 || f.parent < 0)
            continue;
        m->bytes[f.body] = (uint8_t)size;
        int last = i;
        while (last + 1 < m->count && m->fields[last + 1].start < m->fields[f.parent].end &&
               !m->fields[last].is_message)
            last++;
        const field *array = &m->fields[last];
        const size_t length = array->end - array->body, wanted = length / old * size;
        if ((array->tag & 7) != BYTES || array->is_text || array->is_message || wanted > MOST_BYTES)
            continue;
        for (size_t at = 0; at < wanted; at++)
            grown[at] = m->bytes[array->body + at % length];
        replace(m, last, array->body, array->end, grown, wanted);
        if (!open_message(m, m->bytes, m->size))
            return;
        i = (int)fv_min(i, m->count);
    }
}

static bool is_in_word(uint8_t c)
{
    return isalnum(c) || c == '_' || c == '.' || c == '-';
}

/* The word, or with `line` the line, around a random place in the text `f`. */
static fuzz_bytes pick_part(const message *m, const field *f, bool line)
{
    size_t start = f->body + below(f->end - f->body), end = start;
    while (start > f->body &&
           (line ? m->bytes[start - 1] != '\n' : is_in_word(m->bytes[start - 1])))
        start--;
    while (end < f->end && (line ? m->bytes[end++] != '\n' : is_in_word(m->bytes[end]) && ++end))
        continue;
    return (fuzz_bytes){m->bytes + start, end - start};
}

/* For whole text files: a number becomes an edge, or a word or a line comes from `donor`. */
static void change_words(message *m, const field *f, const message *donor, const field *from)
{
    const bool line = below(4) == 0;
    fuzz_bytes old = pick_part(m, f, line), fresh = pick_part(donor, from, line);
    char number[32];
    for (int tries = !line && below(2) ? 20 : 0; tries > 0 && !(old.size && isdigit(*old.data));
         tries--)
        old = pick_part(m, f, false);
    if (!line && old.size && isdigit(*old.data)) {
        fresh.data = (const uint8_t *)number;
        fresh.size = (size_t)(below(6) ? sprintf(number, "%" PRId64, edge_integer(*old.data - '0'))
                                       : sprintf(number, "%g", edge_real()));
    }
    const size_t start = (size_t)(old.data - m->bytes);
    replace(m, (int)(f - m->fields), start, start + (line && below(2) ? 0 : old.size), fresh.data,
            line && below(4) == 0 ? 0 : fresh.size);
}

static bool is_text_file(const field *f)
{
    return f->is_text && f->end - f->body > 40;
}

/* One element of an array, or of a list of varints. */
static void change_element(message *m, const field *f)
{
    const size_t length = f->end - f->body, size = below(2) ? 4 : 8;
    if (length % size || below(8) == 0) {
        uint8_t bytes[10];
        const size_t at = f->body + below(length);
        replace(m, (int)(f - m->fields), at, at + (length && below(8)), bytes,
                write_varint(bytes, (uint64_t)edge_integer(m->bytes[at])) * (below(8) > 0));
        return;
    }
    const int64_t integer = edge_integer(m->bytes[f->body]);
    const float real = edge_real();
    const double wide = real;
    const void *reals = size == 4 ? (const void *)&real : &wide;
    if (length)
        memcpy(m->bytes + f->body + below(length / size) * size, below(size) < 2 ? reals : &integer,
               size);
}

static void change_bytes(message *m, const field *f)
{
    static uint8_t bytes[MOST_BYTES];
    const size_t length = f->end - f->body;
    memcpy(bytes, m->bytes + f->body, length);
    const size_t size =
        LLVMFuzzerMutate(bytes, length, (size_t)fv_min((int64_t)length + 64, MOST_BYTES));
    replace(m, (int)(f - m->fields), f->body, f->end, bytes, size);
}

/* Puts a field of `donor` in the place of `f`, or before it. */
static void graft(message *m, const field *f, const message *donor)
{
    const field *other = find_like(donor, f);
    if (!other)
        return;
    if (is_text_file(f) && below(16))
        change_words(m, f, donor, other);
    else if (f->is_text && below(8))
        replace(m, (int)(f - m->fields), f->body, f->end, donor->bytes + other->body,
                other->end - other->body);
    else
        replace(m, f->parent, f->start, below(2) ? f->start : f->end, donor->bytes + other->start,
                other->end - other->start);
}

/* A text file is one field, but has as much to change as all the others. */
static const field *pick_field(const message *m)
{
    const field *f = &m->fields[below((size_t)m->count)];
    for (int i = 0; i < m->count; i++)
        if (m->fields[i].parent < 0 && is_text_file(&m->fields[i]) && below(3) == 0)
            f = &m->fields[i];
    return f;
}

static void change_field(message *m)
{
    const field *f = pick_field(m);
    const size_t way = below(16);
    if (way == 0)
        replace(m, f->parent, f->start, f->end, "", 0);
    else if (way == 1)
        replace(m, f->parent, f->start, f->start, m->bytes + f->start, f->end - f->start);
    else if (way < 5 && f->value > 1 && f->value < 128)
        change_size(m, f->value, below(below(2) ? 5 : 34));
    else if ((f->tag & 7) == VARINT)
        set_varint(m, f, (uint64_t)edge_integer((int64_t)f->value));
    else if (way < 4 && (f->tag & 7) == BYTES)
        change_bytes(m, f);
    else if (is_text_file(f))
        change_words(m, f, m, f);
    else if (f->is_text || f->is_message)
        graft(m, f, m);
    else if ((f->tag & 7) == BYTES)
        change_element(m, f);
    else if ((f->tag & 7) == FIXED32)
        memcpy(m->bytes + f->body, &(float){edge_real()}, sizeof(float));
    else
        memcpy(m->bytes + f->body, &(double){edge_real()}, sizeof(double));
}

static message own, foreign;

size_t fuzz_wire_mutate(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    random_state = seed;
    if (below(32) == 0 || !open_message(&own, data, size))
        return LLVMFuzzerMutate(data, size, room);
    change_field(&own);
    if (own.size > room)
        return size;
    memcpy(data, own.bytes, own.size);
    return own.size;
}

size_t fuzz_wire_cross(fuzz_bytes data, fuzz_bytes donor, uint8_t *out, size_t room, unsigned seed)
{
    random_state = seed;
    if (!open_message(&own, data.data, data.size) ||
        !open_message(&foreign, donor.data, donor.size))
        return 0;
    graft(&own, pick_field(&own), &foreign);
    if (own.size > room)
        return 0;
    memcpy(out, own.bytes, own.size);
    return own.size;
}

#ifdef __clang__
#pragma clang attribute pop
#endif
