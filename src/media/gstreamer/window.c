/* A window of our own, since GStreamer's can have neither a changing title nor a full screen. */
#include <X11/Xatom.h>
#include <X11/Xlib.h>
#include <X11/keysym.h>
#include <string.h>

#include "image/image.h"
#include "writer.h"

typedef struct window {
    fv_writer writer;
    GMutex lock; /* of the display, as any thread may set the title */
    Display *display;
    Window id;
    bool is_shown, is_closed;
} window;

static Atom atom(const window *self, const char *name)
{
    return XInternAtom(self->display, name, False);
}

static void set_title(fv_sink *sink, const char *text)
{
    window *self = (window *)sink;
    g_mutex_lock(&self->lock);
    XStoreName(self->display, self->id, text);
    XChangeProperty(self->display, self->id, atom(self, "_NET_WM_NAME"), atom(self, "UTF8_STRING"),
                    8, PropModeReplace, (const unsigned char *)text, (int)strlen(text));
    XFlush(self->display);
    g_mutex_unlock(&self->lock);
}

/* At the size of the first frame, as far as the screen allows. */
static void reveal(window *self, const fv_frame *frame)
{
    const Screen *screen = DefaultScreenOfDisplay(self->display);
    int width = 0, height = 0;
    fv_inlet_size(&self->writer.inlet, frame, &width, &height);
    const double fit = MIN(1, MIN((double)screen->width / width, (double)screen->height / height));
    XResizeWindow(self->display, self->id, (unsigned)MAX(width * fit, 1),
                  (unsigned)MAX(height * fit, 1));
    XMapRaised(self->display, self->id);
    XSync(self->display, False);
    self->is_shown = true;
}

static void read_events(window *self)
{
    while (XPending(self->display)) {
        XEvent event;
        XNextEvent(self->display, &event);
        self->is_closed |= event.type == KeyPress && XLookupKeysym(&event.xkey, 0) == XK_Escape;
        self->is_closed |= event.type == ClientMessage &&
                           (Atom)event.xclient.data.l[0] == atom(self, "WM_DELETE_WINDOW");
    }
}

static fv_status show_frame(fv_sink *sink, const fv_sample *sample, fv_error *err)
{
    window *self = (window *)sink;
    g_mutex_lock(&self->lock);
    if (!self->is_shown)
        reveal(self, &sample->image->frame);
    read_events(self);
    g_mutex_unlock(&self->lock);
    if (self->is_closed)
        return fv_fail(err, FV_ERR_END, "the window was closed");
    return fv_writer_push(&self->writer, &sample->image->frame, GST_CLOCK_TIME_NONE, err);
}

static fv_status close_window(fv_sink *sink, fv_error *err)
{
    (void)err;
    window *self = (window *)sink;
    fv_writer_free(&self->writer);
    XCloseDisplay(self->display);
    g_mutex_clear(&self->lock);
    g_free(self);
    return FV_OK;
}

static void create_window(window *self, const fv_stream_options *options)
{
    Display *display = self->display;
    const unsigned long black = BlackPixel(display, DefaultScreen(display));
    self->id =
        XCreateSimpleWindow(display, DefaultRootWindow(display), 0, 0, 640, 360, 0, 0, black);
    XSelectInput(display, self->id, KeyPressMask);
    XSetWMProtocols(display, self->id, (Atom[]){atom(self, "WM_DELETE_WINDOW")}, 1);

    const Atom states[] = {atom(self, "_NET_WM_STATE_MAXIMIZED_VERT"),
                           atom(self, "_NET_WM_STATE_MAXIMIZED_HORZ"),
                           atom(self, "_NET_WM_STATE_FULLSCREEN")};
    if (options->fullscreen || options->maximized)
        XChangeProperty(display, self->id, atom(self, "_NET_WM_STATE"), XA_ATOM, 32,
                        PropModeReplace, (const unsigned char *)states,
                        options->fullscreen ? 3 : 2);
    set_title(&self->writer.sink, "Fovea");
    XSync(display, False);
}

fv_status fv_gst_open_window(const fv_uri *uri, const fv_stream_options *given, fv_sink **out,
                             fv_error *err)
{
    static const fv_sink_ops ops = {
        .write = show_frame, .set_status = set_title, .close = close_window};
    Display *display = XOpenDisplay(NULL);
    if (!display)
        return fv_fail(err, FV_ERR_IO,
                       "%s: there is no display; the output http://:8080 shows the frames in a "
                       "browser",
                       uri->name);
    window *self = g_new(window, 1);
    *self = (window){.writer.sink.ops = &ops, .display = display};
    *out = &self->writer.sink;
    g_mutex_init(&self->lock);
    create_window(self, given);

    fv_stream_options options = *given;
    options.codec = NULL;
    fv_chain chain = fv_writer_begin(&self->writer, uri, &options, true);
    /* XVideo scales in the graphics card, but not every server has it. */
    const bool has_xvideo = fv_element_works("xvimagesink");
    if (!has_xvideo)
        fv_chain_add(&chain, "videoscale", NULL, NULL);
    GstElement *screen =
        fv_chain_add(&chain, has_xvideo ? "xvimagesink" : "ximagesink", "sync", FALSE, NULL);
    FV_TRY(fv_chain_status(&chain, uri->name, err));
    gst_video_overlay_set_window_handle(GST_VIDEO_OVERLAY(screen), self->id);
    return fv_set_state(self->writer.pipeline, GST_STATE_PLAYING, uri->name, err);
}
