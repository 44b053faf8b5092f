/* Strokes and text grow with the picture, so that it reads the same at any size. */
#include "tasks/annotate.h"

#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "tasks/palette.h"

#define SURE_KEYPOINT 0.3f
#define LEAST_LISTED 0.005f

enum {
    LONGEST_NAME = 40, /* bytes */
    MOST_LABELS = 256,
};

static const fv_colour white = {255, 255, 255, 255}, ink = {16, 18, 24, 255};

/* One line high. */
typedef struct area {
    float left, right, top;
} area;

typedef struct canvas {
    fv_image *picture;
    fv_font *font;
    float width, height;
    float em, stroke, line_height, margin;
    area labels[MOST_LABELS]; /* those drawn so far */
    int label_count;
} canvas;

typedef struct caption {
    char text[LONGEST_NAME + 48];
} caption;

static fv_colour faded(fv_colour colour, float opacity)
{
    colour.a = (uint8_t)(255 * opacity);
    return colour;
}

/* ImageNet's labels list synonyms, of which the first will do. */
static caption name_of(const fv_finding *finding)
{
    const char *label = finding->label, *comma = strstr(label, ", ");
    const size_t whole = comma ? (size_t)(comma - label) : strlen(label);
    size_t length = whole < LONGEST_NAME ? whole : LONGEST_NAME;
    while ((label[length] & 0xc0) == 0x80)
        length--;
    caption name;
    snprintf(name.text, sizeof name.text, "%.*s%s", (int)length, label, length < whole ? "…" : "");
    return name;
}

static caption score_of(const fv_finding *finding)
{
    caption score;
    snprintf(score.text, sizeof score.text, "%.0f%%", 100 * fminf(fmaxf(finding->score, -99), 99));
    return score;
}

static void draw_text(canvas *self, float left, float top, const char *text, fv_colour colour)
{
    const float baseline = top + self->line_height / 2 + 0.34f * self->em;
    fv_draw_text(self->picture, self->font, (fv_point){left, baseline}, text, colour);
}

static void fill(canvas *self, float left, float top, float right, float bottom, fv_colour colour)
{
    fv_draw_rectangle(self->picture, (fv_point){left, top}, (fv_point){right, bottom}, colour);
}

static fv_colour colour_of(const fv_result *result, size_t index)
{
    const fv_finding *finding = &result->entries[index].finding;
    if (finding->track_id)
        return fv_distinct_colour(finding->track_id);
    if (result->recipe->decoder->kind == FV_TASK_POSE)
        return fv_distinct_colour((int)index);
    return faded(fv_class_colour(result->recipe, finding->class_id), 1);
}

static void draw_box(canvas *self, const float box[4], fv_colour colour)
{
    const float left = roundf(box[0]), top = roundf(box[1]);
    const float right = roundf(box[2]), bottom = roundf(box[3]), stroke = self->stroke;
    fill(self, left, top, right, top + stroke, colour);
    fill(self, left, bottom - stroke, right, bottom, colour);
    fill(self, left, top, left + stroke, bottom, colour);
    fill(self, right - stroke, top, right, bottom, colour);
}

static bool covers_a_label(const canvas *self, const area *place)
{
    for (int i = 0; i < self->label_count; i++) {
        const area *other = &self->labels[i];
        if (place->left < other->right && other->left < place->right &&
            fabsf(place->top - other->top) < self->line_height)
            return true;
    }
    return false;
}

/* Above the box, inside it or below it, wherever there is room first. False if there is none. */
static bool place_label(canvas *self, const float box[4], float width, area *place)
{
    const float line = self->line_height, top = roundf(box[1]), bottom = roundf(box[3]);
    const float tops[] = {top - line, bottom, top, bottom - line, top - 2 * line};
    const float left = fmaxf(fminf(roundf(box[0]), self->width - width), 0);
    for (size_t i = 0; i < FV_COUNT(tops) && self->label_count < MOST_LABELS; i++) {
        *place = (area){left, left + width, fmaxf(fminf(tops[i], self->height - line), 0)};
        if (!covers_a_label(self, place)) {
            self->labels[self->label_count++] = *place;
            return true;
        }
    }
    return false;
}

static void draw_label(canvas *self, const fv_finding *finding, fv_colour colour)
{
    char text[2 * sizeof(caption) + 16], track[16] = "";
    if (finding->track_id)
        snprintf(track, sizeof track, "#%d ", finding->track_id);
    snprintf(text, sizeof text, "%s%s %s", track, name_of(finding).text, score_of(finding).text);

    area place;
    const float width = ceilf(fv_text_width(self->font, text)) + 2 * self->margin;
    if (!place_label(self, finding->box, width, &place))
        return;
    const float luma = fv_luma[0] * colour.r + fv_luma[1] * colour.g + fv_luma[2] * colour.b;
    fill(self, place.left, place.top, place.right, place.top + self->line_height, colour);
    draw_text(self, place.left + self->margin, place.top, text, luma > 140 ? ink : white);
}

static void draw_trail(canvas *self, const fv_entry *entry, fv_colour colour)
{
    for (int i = 1; i < entry->trail_length; i++)
        fv_draw_line(self->picture, entry->trail[i - 1], entry->trail[i], 1.5f * self->stroke,
                     faded(colour, (float)(i + 1) / (float)entry->trail_length));
}

static fv_point point_of(const fv_keypoint *keypoint)
{
    return (fv_point){keypoint->x, keypoint->y};
}

static void draw_keypoints(canvas *self, const fv_recipe *recipe, const fv_finding *finding,
                           fv_colour colour)
{
    const fv_keypoint *points = finding->keypoints;
    const float least = fminf(SURE_KEYPOINT, (float)recipe->description.threshold);
    for (int i = 0; points && i < recipe->link_count; i++) {
        const fv_keypoint *from = &points[recipe->links[i][0]], *to = &points[recipe->links[i][1]];
        if (from->score > least && to->score > least)
            fv_draw_line(self->picture, point_of(from), point_of(to), 1.6f * self->stroke, colour);
    }
    const float size = recipe->link_count ? 3.4f * self->stroke : 1.8f * self->stroke;
    for (size_t i = 0; i < finding->keypoint_count; i++) {
        if (points[i].score > least) {
            const fv_point at = point_of(&points[i]);
            fv_draw_line(self->picture, at, at, size, colour);
            fv_draw_line(self->picture, at, at, size / 2, white);
        }
    }
}

/* The best shapes lie on top, and the best labels choose their places first. */
static void draw_objects(canvas *self, const fv_result *result)
{
    const bool has_boxes = result->recipe->decoder->kind == FV_TASK_DETECT;
    for (size_t i = result->count; i-- > 0;) {
        const fv_entry *entry = &result->entries[i];
        draw_trail(self, entry, colour_of(result, i));
        if (has_boxes)
            draw_box(self, entry->finding.box, colour_of(result, i));
        draw_keypoints(self, result->recipe, &entry->finding, colour_of(result, i));
    }
    for (size_t i = 0; i < result->count; i++) {
        const fv_finding *finding = &result->entries[i].finding;
        if (has_boxes || finding->track_id)
            draw_label(self, finding, colour_of(result, i));
    }
}

/* A panel with a line for each class: a legend with swatches, or scores with bars. */
static void draw_list(canvas *self, const fv_result *result)
{
    const bool is_legend = result->recipe->decoder->kind == FV_TASK_SEGMENT;
    const float gap = 2 * self->margin, indent = is_legend ? self->em + self->margin : 0;
    const size_t room = (size_t)fmaxf(0.6f * self->height / self->line_height, 1);
    size_t count = 0;
    float names = 0;
    for (; count < fv_result_count(result) && count < room; count++) {
        const fv_finding *finding = fv_result_finding(result, count);
        if (count && finding->score < LEAST_LISTED)
            break;
        names = fmaxf(names, fv_text_width(self->font, name_of(finding).text));
    }
    if (!count)
        return;

    const float left = 2 * gap, right = ceilf(left + indent + names + 3.4f * self->em);
    fill(self, gap, gap, right + gap, gap + (float)count * self->line_height + gap,
         faded(ink, 0.78f));
    for (size_t i = 0; i < count; i++) {
        const fv_finding *finding = fv_result_finding(result, i);
        const float top = gap + self->margin + (float)i * self->line_height;
        const float bottom = top + self->line_height;
        if (is_legend && fv_paint_of(result->recipe, finding->class_id).a)
            fill(self, left, top + self->margin, left + self->line_height - gap,
                 bottom - self->margin, colour_of(result, i));
        if (!is_legend)
            fill(self, left - self->margin, top + 1,
                 left - self->margin + (right - left + gap) * fminf(finding->score, 1), bottom - 1,
                 faded(fv_distinct_colour(0), 0.8f));
        const caption score = score_of(finding);
        draw_text(self, left + indent, top, name_of(finding).text, white);
        draw_text(self, right - fv_text_width(self->font, score.text), top, score.text, white);
    }
}

fv_status fv_annotate(const fv_result *result, fv_image *picture, fv_error *err)
{
    if (!fv_result_count(result))
        return FV_OK;
    const int em =
        (int)fv_clamp(lround(sqrt((double)result->width * result->height) / 48), 12, 200);
    canvas self = {
        .picture = picture,
        .width = (float)result->width,
        .height = (float)result->height,
        .em = (float)em,
        .stroke = roundf((float)em / 7),
        .line_height = roundf(1.4f * (float)em),
        .margin = roundf((float)em / 4),
    };
    FV_TRY(fv_font_open(em, &self.font, err));
    if (fv_finds_objects(result->recipe->decoder))
        draw_objects(&self, result);
    else
        draw_list(&self, result);
    const fv_status status = fv_font_status(self.font, err);
    fv_font_close(self.font);
    return status;
}
