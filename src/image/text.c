#include <ft2build.h>
#include FT_FREETYPE_H
#include <stdlib.h>

#include "image/draw.h"

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "font_start: .incbin \"" FV_FONT_PATH "\"\n"
        "font_end:\n"
        ".popsection");
extern const FT_Byte font_start[] __attribute__((visibility("hidden")));
extern const FT_Byte font_end[] __attribute__((visibility("hidden")));

struct fv_font {
    FT_Library library;
    FT_Face face;
};

fv_status fv_font_open(int pixels, fv_font **out, fv_error *err)
{
    fv_font *font = *out = calloc(1, sizeof *font);
    if (font && !FT_Init_FreeType(&font->library) &&
        !FT_New_Memory_Face(font->library, font_start, font_end - font_start, 0, &font->face) &&
        !FT_Set_Pixel_Sizes(font->face, 0, (FT_UInt)pixels))
        return FV_OK;
    fv_font_close(font);
    *out = NULL;
    return fv_fail(err, FV_ERR_MEMORY, "cannot open the built-in font at %d pixels", pixels);
}

void fv_font_close(fv_font *font)
{
    if (font)
        FT_Done_FreeType(font->library);
    free(font);
}

/* Loads the glyph of the character at `*text` and steps over it. NULL if it cannot be loaded. */
static FT_GlyphSlot next_glyph(fv_font *font, const char **text, FT_Int32 flags)
{
    const unsigned lead = (unsigned char)*(*text)++;
    FT_ULong code = lead < 0x80 ? lead : lead & (lead < 0xe0 ? 0x1f : lead < 0xf0 ? 0x0f : 0x07);
    while ((**text & 0xc0) == 0x80)
        code = code << 6 | (*(*text)++ & 0x3f);
    return FT_Load_Char(font->face, code, flags | FT_LOAD_TARGET_LIGHT) ? NULL : font->face->glyph;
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
            if (x >= 0 && x < image->frame.width && y >= 0 && y < image->frame.height)
                fv_draw_pixel(image, x, y, colour,
                              (float)bitmap->buffer[v * bitmap->pitch + u] / 255);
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
