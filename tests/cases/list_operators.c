/* Prints docs/operators.md from the ONNX importer's tables. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/onnx/node.h"

enum {
    MOST_RULES = 512,
    PAGE_WIDTH = 100
};

static int by_name(const void *a, const void *b)
{
    return strcasecmp(((const onnx_rule *)a)->name, ((const onnx_rule *)b)->name);
}

static void print_names(const onnx_rule *rules, size_t count, bool in_any_domain)
{
    const char *separator = "";
    size_t column = 0;
    for (size_t i = 0; i < count; i++) {
        if (in_any_domain && !rules[i].in_any_domain)
            continue;
        const bool wraps = column + strlen(rules[i].name) + 3 > PAGE_WIDTH;
        column = (wraps ? 0 : column + strlen(separator)) + strlen(rules[i].name);
        printf("%s%s", wraps ? ",\n" : separator, rules[i].name);
        separator = ", ";
    }
    puts(".");
}

int main(void)
{
    static onnx_rule rules[MOST_RULES];
    size_t count = 0;
    for (const onnx_rule *const *table = fv_onnx_rules; *table; table++)
        for (const onnx_rule *rule = *table; rule->name && count < MOST_RULES; rule++)
            rules[count++] = *rule;
    qsort(rules, count, sizeof *rules, by_name);

    printf("# ONNX operators\n\n"
           "<!-- Generated: build/list_operators > docs/operators.md -->\n\n"
           "Fovea reads these %zu operators, in opsets 7 to %d. [ONNX models](onnx.md) has the "
           "limits that all of\nthem share, and shows how to add your own.\n\n",
           count, ONNX_NEWEST_OPSET);
    print_names(rules, count, false);
    puts("\nThese are matched in any domain:\n");
    print_names(rules, count, true);

    puts("\n## Limits of single operators\n\n| Operator | Limit |\n|-|-|");
    for (size_t i = 0; i < count; i++)
        if (rules[i].limits)
            printf("| %s | %s |\n", rules[i].name, rules[i].limits);
    return 0;
}
