/* Text, by FreeType. */
#include <ft2build.h>
#include FT_FREETYPE_H
#include FT_MODULE_H
#include <stdlib.h>

#include "base/float_state.h"
#include "base/limits.h"
#include "image/draw.h"

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "font_start: .incbin \"" FV_FONT_PATH "\"\n"
        "font_end:\n"
        ".popsection");
extern const FT_Byte font_start[] __attribute__((visibility("hidden")));
extern const FT_Byte font_end[] __attribute__((visibility("hidden")));

struct fv_font {
    struct FT_MemoryRec_ memory;
    bool ran_out; /* FreeType goes on without a module or a glyph that it has no memory for */
    FT_Library library;
    FT_Face face;
};

static void *resize(FT_Memory memory, long old_size, long size, void *block)
{
    (void)old_size;
    void *resized = realloc(block, (size_t)size);
    ((fv_font *)memory->user)->ran_out |= !resized;
    return resized;
}

static void *allocate(FT_Memory memory, long size)
{
    return resize(memory, 0, size, NULL);
}

static void release(FT_Memory memory, void *block)
{
    (void)memory;
    free(block);
}

fv_status fv_font_status(fv_font *font, fv_error *err)
{
    const bool ran_out = font->ran_out;
    font->ran_out = false;
    return ran_out ? fv_out_of_memory(err) : FV_OK;
}

static bool open_face(fv_font *font, const char *path, FT_Size_Request size)
{
    font->memory = (struct FT_MemoryRec_){font, allocate, release, resize};
    if (FT_New_Library(&font->memory, &font->library))
        return false;
    FT_Add_Default_Modules(font->library);
    const FT_Error failure =
        path ? FT_New_Face(font->library, path, 0, &font->face)
             : FT_New_Memory_Face(font->library, font_start, font_end - font_start, 0, &font->face);
    return !failure && FT_IS_SCALABLE(font->face) && !FT_Request_Size(font->face, size);
}

static fv_status open_font(const char *path, FT_Size_Request_Type measure, float pixels,
                           fv_font **out, fv_error *err)
{
    fv_font *font = calloc(1, sizeof *font);
    if (!font)
        return fv_out_of_memory(err);
    FT_Size_RequestRec size = {measure, .height = lroundf(64 * pixels)};
    const bool is_open = open_face(font, path, &size);
    fv_status status = fv_font_status(font, err);
    if (status == FV_OK && !is_open)
        status = fv_fail(err, FV_ERR_IO, "cannot read %s as a TrueType or OpenType font",
                         path ? path : "the built-in font");
    if (status == FV_OK)
        *out = font;
    else
        fv_font_close(font);
    return status;
}

fv_status fv_font_open(int pixels, fv_font **out, fv_error *err)
{
    return open_font(NULL, FT_SIZE_REQUEST_TYPE_NOMINAL, (float)pixels, out, err);
}

fv_status fv_font_load(const char *path, float height, fv_font **out, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    *out = NULL;
    if (!(height >= 2 && height <= FV_LIMIT_FONT_PIXELS))
        return fv_fail(err, FV_ERR_ARGUMENT, "a font is 2 to %d pixels high, not %g",
                       FV_LIMIT_FONT_PIXELS, height);
    return open_font(path, FT_SIZE_REQUEST_TYPE_REAL_DIM, height, out, err);
}

void fv_font_close(fv_font *font)
{
    if (font)
        FT_Done_Library(font->library);
    free(font);
}

/* Loads the glyph of the character at `*text` and steps over it. NULL if it has none. */
static FT_GlyphSlot next_glyph(fv_font *font, const char **text, FT_Int32 flags)
{
    const unsigned lead = (unsigned char)*(*text)++;
    FT_ULong code = lead < 0x80 ? lead : lead & (lead < 0xe0 ? 0x1f : lead < 0xf0 ? 0x0f : 0x07);
    while ((**text & 0xc0) == 0x80)
        code = code << 6 | (*(*text)++ & 0x3f);
    flags |= FT_LOAD_TARGET_LIGHT | FT_LOAD_NO_BITMAP;
    return code < ' ' || FT_Load_Char(font->face, code, flags) ? NULL : font->face->glyph;
}

float fv_text_width(fv_font *font, const char *text)
{
    float width = 0;
    while (*text) {
        FT_GlyphSlot glyph = next_glyph(font, &text, FT_LOAD_DEFAULT);
        width += glyph ? (float)glyph->advance.x / 64 : 0;
    }
    return width;
}

static void draw_glyph(fv_image *image, const FT_Bitmap *bitmap, int left, int top,
                       fv_colour colour)
{
    for (int v = 0; v < (int)bitmap->rows; v++) {
        for (int u = 0; u < (int)bitmap->width; u++) {
            const int x = left + u, y = top + v;
            const uint8_t coverage = bitmap->buffer[v * bitmap->pitch + u];
            if (x < 0 || x >= image->frame.width || y < 0 || y >= image->frame.height)
                continue;
            if (image->frame.format == FV_PIXEL_GREY)
                fv_image_row(image, y)[x] = fv_blend(fv_image_row(image, y)[x], 255, coverage);
            else
                fv_draw_pixel(image, x, y, colour, (float)coverage / 255);
        }
    }
}

void fv_draw_text(fv_image *image, fv_font *font, fv_point baseline, const char *text,
                  fv_colour colour)
{
    while (*text && baseline.x < (float)image->frame.width) {
        FT_GlyphSlot glyph = next_glyph(font, &text, FT_LOAD_RENDER);
        if (!glyph)
            continue;
        draw_glyph(image, &glyph->bitmap, (int)lroundf(baseline.x) + glyph->bitmap_left,
                   (int)lroundf(baseline.y) - glyph->bitmap_top, colour);
        baseline.x += (float)glyph->advance.x / 64;
    }
}

fv_status fv_font_render(fv_font *font, const char *text, fv_image **out, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    FT_Face face = font->face;
    const float scale = (float)face->size->metrics.y_scale / (1 << 16) / 64;
    const float width = fminf(ceilf(fv_text_width(font, text)), (float)fv_limit_image_pixels.most);
    const int height = (int)lroundf(scale * (float)(face->ascender - face->descender));
    FV_TRY(fv_image_create((int)fmaxf(width, 1), height, FV_PIXEL_GREY, out, err));
    fv_draw_text(*out, font, (fv_point){0, scale * (float)face->ascender}, text, (fv_colour){0});
    const fv_status status = fv_font_status(font, err);
    if (status != FV_OK) {
        fv_image_destroy(*out);
        *out = NULL;
    }
    return status;
}
