#include "args.h"

#include <ctype.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "flag_table.h"
#include "fovea/compat/net.h"
#include "log.h"

typedef struct argument {
    char *text;
    const char *name; /* what follows a flag's dashes, or NULL */
    size_t length;    /* of the name */
    const char *value;
    bool is_position;
} argument;

struct fvc_args {
    int count;
    argument at[];
};

static bool is_flag(const char *text)
{
    const size_t dashes = strspn(text, "-");
    return dashes && strlen(text + dashes) >= 2;
}

static bool may_be_value(const char *text)
{
    return !is_flag(text) || isdigit((unsigned char)text[1]) || text[1] == '.';
}

/* Returns whether the flag takes `next`, which may be NULL, for its value. */
static bool read_flag(argument *self, const char *next)
{
    self->name = self->text + strspn(self->text, "-");
    self->length = strcspn(self->name, "=");
    if (self->name[self->length]) {
        self->value = self->name + self->length + 1;
        return false;
    }
    /* A caller's own flag may have a value, or may be a switch before a position. */
    const flag *known = find_flag(EVERY_FLAG_SET, self->name, self->length);
    if (next && may_be_value(next) && (!known || known->value))
        self->value = next;
    return known && self->value;
}

static fv_status apply_log_flags(const fvc_args *args, fv_error *err)
{
    TRY(args_check(args, FVC_FLAGS_LOG, err));
    if (fvc_args_has(args, "log-level"))
        fvc_log_set_level(fvc_log_level_named(fvc_args_text(args, "log-level", NULL)));
    else if (fvc_args_has(args, "debug"))
        fvc_log_set_level(FVC_LOG_DEBUG);
    else if (fvc_args_has(args, "verbose"))
        fvc_log_set_level(FVC_LOG_VERBOSE);
    const char *file = fvc_args_text(args, "log-file", NULL);
    return file ? fvc_log_set_file(file, err) : FV_OK;
}

static fv_status parse(fvc_args *args, int argc, const char *const *argv, fv_error *err)
{
    for (; args->count < argc; args->count++)
        if (!(args->at[args->count].text = strdup(argv[args->count])))
            return OUT_OF_MEMORY(err);
    for (int i = 0; i < argc; i++) {
        if (is_flag(args->at[i].text))
            i += read_flag(&args->at[i], i + 1 < argc ? args->at[i + 1].text : NULL);
        else
            args->at[i].is_position = i > 0;
    }
    return apply_log_flags(args, err);
}

fv_status fvc_args_parse(int argc, const char *const *argv, fvc_args **out, fv_error *err)
{
    if (!(*out = calloc(1, sizeof **out + (size_t)(argc > 0 ? argc : 0) * sizeof(argument))))
        return OUT_OF_MEMORY(err);
    const fv_status status = parse(*out, argc, argv, err);
    if (status != FV_OK) {
        fvc_args_destroy(*out);
        *out = NULL;
    }
    return status;
}

void fvc_args_destroy(fvc_args *args)
{
    for (int i = 0; args && i < args->count; i++)
        free(args->at[i].text);
    free(args);
}

static bool is_called(const argument *self, const char *name)
{
    if (!self->name)
        return false;
    const flag *known = find_flag(EVERY_FLAG_SET, name, strlen(name));
    return known ? known == find_flag(EVERY_FLAG_SET, self->name, self->length)
                 : is_same_name(self->name, self->length, name);
}

static const argument *find(const fvc_args *args, const char *name, bool last)
{
    const argument *found = NULL;
    for (int i = 0; args && i < args->count && (last || !found); i++)
        if (is_called(&args->at[i], name))
            found = &args->at[i];
    return found;
}

bool fvc_args_has(const fvc_args *args, const char *name)
{
    return find(args, name, false) != NULL;
}

const char *fvc_args_text(const fvc_args *args, const char *name, const char *otherwise)
{
    const argument *found = find(args, name, false);
    return found && found->value ? found->value : otherwise;
}

fv_status fvc_args_number(const fvc_args *args, const char *name, double low, double high,
                          double *value, fv_error *err)
{
    const argument *found = find(args, name, true);
    if (!found)
        return FV_OK;
    /* The caller's locale may write a comma for the point. */
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return OUT_OF_MEMORY(err);
    const char *text = found->value ? found->value : "";
    char *end;
    const double number = strtod_l(text, &end, plain);
    freelocale(plain);
    if (end == text || *end || !(number >= low && number <= high))
        return FAIL(err, FV_ERR_ARGUMENT, "--%s needs a number from %.10g to %.10g, got '%s'", name,
                    low, high, text);
    *value = number;
    return FV_OK;
}

fv_status args_whole(const fvc_args *args, const char *name, int low, int high, int *value,
                     fv_error *err)
{
    double number = *value;
    TRY(fvc_args_number(args, name, low, high, &number, err));
    *value = (int)number;
    return FV_OK;
}

const char *fvc_args_position(const fvc_args *args, int index)
{
    for (int i = 0; args && i < args->count; i++)
        if (args->at[i].is_position && index-- == 0)
            return args->at[i].text;
    return NULL;
}

fv_status args_check(const fvc_args *args, unsigned sets, fv_error *err)
{
    for (int i = 0; args && i < args->count; i++) {
        const argument *self = &args->at[i];
        const flag *known = self->name ? find_flag(sets, self->name, self->length) : NULL;
        if (known && known->value && !self->value)
            return FAIL(err, FV_ERR_ARGUMENT, "%s needs a value, as in %s=%s", self->text,
                        known->name, known->value);
    }
    return FV_OK;
}

void fvc_args_warn_unknown(const fvc_args *args, unsigned sets)
{
    for (int i = 0; args && i < args->count; i++) {
        const argument *self = &args->at[i];
        if (self->name && !find_flag(sets, self->name, self->length))
            log_line(FVC_LOG_WARNING, "the flag --%.*s is unknown, and is ignored",
                     (int)self->length, self->name);
    }
}

bool fvc_list_has(const char *words, const char *word)
{
    const char *separators = ",| ";
    for (; words && *words; words += strspn(words, separators)) {
        const size_t length = strcspn(words, separators);
        if (length == strlen(word) && strncasecmp(words, word, length) == 0)
            return true;
        words += length;
    }
    return false;
}

unsigned fvc_overlay_named(const char *words)
{
    static const struct {
        const char *word;
        unsigned flags;
    } meanings[] = {
        {"default", FVC_OVERLAY_BOX | FVC_OVERLAY_LABEL | FVC_OVERLAY_CONFIDENCE |
                        FVC_OVERLAY_LINKS | FVC_OVERLAY_KEYPOINTS},
        {"box", FVC_OVERLAY_BOX | FVC_OVERLAY_POSE_BOX},
        {"boxes", FVC_OVERLAY_BOX | FVC_OVERLAY_POSE_BOX},
        {"label", FVC_OVERLAY_LABEL},
        {"labels", FVC_OVERLAY_LABEL},
        {"conf", FVC_OVERLAY_CONFIDENCE},
        {"confidence", FVC_OVERLAY_CONFIDENCE},
        {"track", FVC_OVERLAY_TRACKING},
        {"tracking", FVC_OVERLAY_TRACKING},
        {"line", FVC_OVERLAY_LINES},
        {"lines", FVC_OVERLAY_LINES},
        {"link", FVC_OVERLAY_LINKS},
        {"links", FVC_OVERLAY_LINKS},
        {"keypoint", FVC_OVERLAY_KEYPOINTS},
        {"keypoints", FVC_OVERLAY_KEYPOINTS},
    };
    unsigned flags = 0;
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (fvc_list_has(words ? words : "default", meanings[i].word))
            flags |= meanings[i].flags;
    return flags;
}
