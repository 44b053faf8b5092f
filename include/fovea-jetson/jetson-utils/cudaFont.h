#ifndef FOVEA_JETSON_CUDA_FONT_H
#define FOVEA_JETSON_CUDA_FONT_H

#include "imageFormat.h"

class cudaFont
{
public:
    static cudaFont *Create(float size = 32)
    {
        fvc_font *font = nullptr;
        return fvc::succeeds(fvc_font_open, nullptr, size, &font) ? new cudaFont(font, size)
                                                                  : nullptr;
    }

    cudaFont(const cudaFont &) = delete;
    cudaFont &operator=(const cudaFont &) = delete;

    ~cudaFont() { fvc_font_close(font); }

    float GetSize() const { return size; }

    template <typename Pixel>
    bool OverlayText(Pixel *image, uint32_t width, uint32_t height, const char *text, int x, int y,
                     const float4 &color = make_float4(0, 0, 0, 255),
                     const float4 &background = make_float4(0, 0, 0, 0), int padding = 5)
    {
        const fvc_picture picture = fvc::picture(image, width, height);
        const fvc_color front = {color.x, color.y, color.z, color.w};
        const fvc_color back = {background.x, background.y, background.z, background.w};
        return fvc::succeeds(fvc_draw_text, &picture, font, text, x, y, front, back, padding,
                             nullptr);
    }

private:
    cudaFont(fvc_font *opened, float pixels) : font(opened), size(pixels) {}

    fvc_font *font;
    float size;
};

inline float adaptFontSize(uint32_t width)
{
    return fvc_font_size_for(static_cast<int>(width));
}

#endif
