/* The values of a prototxt's fields. */
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/caffe/prototxt.h"

fv_field *fv_field_seek(fv_field *field, const char *key)
{
    while (field && strcmp(field->key, key) != 0)
        field = field->next;
    if (field)
        field->was_read = true;
    return field;
}

int fv_field_count(fv_field *block, const char *key)
{
    int count = 0;
    FV_EACH_FIELD(field, block, key)
        count++;
    return count;
}

static void refuse(fv_graph *graph, const fv_field *field, const char *wanted)
{
    fv_graph_fail(graph, FV_ERR_FORMAT, "line %d: %s must be %s, not %s", field->line, field->key,
                  wanted, field->value ? field->value : "a block");
}

const char *fv_field_text(fv_graph *graph, const fv_field *field)
{
    if (!field->value)
        refuse(graph, field, "a value");
    return field->value ? field->value : "";
}

double fv_field_real(fv_graph *graph, const fv_field *field)
{
    /* The program's own locale may have a decimal comma. */
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    const char *text = fv_field_text(graph, field);
    char *end = NULL;
    const double number = strtod_l(text, &end, plain);
    freelocale(plain);
    if (end != text && (!*end || strcasecmp(end, "f") == 0) && !isnan(number))
        return number;
    refuse(graph, field, "a number");
    return 0;
}

int64_t fv_field_int(fv_graph *graph, const fv_field *field)
{
    const double number = fv_field_real(graph, field);
    if (number == floor(number) && fabs(number) <= INT32_MAX)
        return (int64_t)number;
    refuse(graph, field, "a whole number within 32 bits");
    return 0;
}

static fv_field *only_field(fv_block block, const char *key)
{
    fv_field *first = block.field ? fv_field_seek(block.field->first, key) : NULL;
    const fv_field *second = first ? fv_field_seek(first->next, key) : NULL;
    if (second)
        fv_graph_fail(block.graph, FV_ERR_FORMAT, "line %d: %s is already given on line %d",
                      second->line, key, first->line);
    return first;
}

fv_block fv_block_child(fv_block block, const char *key)
{
    fv_field *field = only_field(block, key);
    if (field && field->value)
        refuse(block.graph, field, "a block");
    return (fv_block){block.graph, field};
}

const char *fv_block_text(fv_block block, const char *key, const char *otherwise)
{
    const fv_field *field = only_field(block, key);
    return field ? fv_field_text(block.graph, field) : otherwise;
}

float fv_block_real(fv_block block, const char *key, float otherwise)
{
    const fv_field *field = only_field(block, key);
    return field ? (float)fv_field_real(block.graph, field) : otherwise;
}

int64_t fv_block_int(fv_block block, const char *key, int64_t otherwise)
{
    const fv_field *field = only_field(block, key);
    return field ? fv_field_int(block.graph, field) : otherwise;
}

/* Which of `names` the field holds, in any case or as a digit; -1 for none. */
static int find_name(fv_graph *graph, const fv_field *field, const char *const *names)
{
    const char *text = fv_field_text(graph, field);
    for (int i = 0; names[i]; i++)
        if (*names[i] && (strcasecmp(text, names[i]) == 0 || (text[0] == '0' + i && !text[1])))
            return i;
    return -1;
}

bool fv_block_bool(fv_block block, const char *key, bool otherwise)
{
    const fv_field *field = only_field(block, key);
    if (!field)
        return otherwise;
    int truth = find_name(block.graph, field, (const char *[]){"false", "true", NULL});
    if (truth < 0)
        truth = find_name(block.graph, field, (const char *[]){"f", "t", NULL});
    if (truth < 0)
        refuse(block.graph, field, "true or false");
    return truth > 0;
}

int fv_block_enum(fv_block block, const char *key, const char *const *names, int otherwise)
{
    const fv_field *field = only_field(block, key);
    const int index = field ? find_name(block.graph, field, names) : otherwise;
    if (field && index < 0)
        fv_graph_fail(block.graph, FV_ERR_UNSUPPORTED, "line %d: %s %s is not supported",
                      field->line, key, fv_field_text(block.graph, field));
    return index < 0 ? otherwise : index;
}

fv_ints fv_block_ints(fv_block block, const char *key)
{
    fv_ints list = {0};
    FV_EACH_FIELD(field, block.field, key) {
        if (list.count == FV_MAX_RANK) {
            fv_graph_fail(block.graph, FV_ERR_LIMIT,
                          "line %d: %s is past the limit of %d values, which cannot be raised",
                          field->line, key, FV_MAX_RANK);
            break;
        }
        list.at[list.count++] = fv_field_int(block.graph, field);
    }
    return list;
}
