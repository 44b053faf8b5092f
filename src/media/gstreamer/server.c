/* An RTSP server. Sinks on one port share it, and each encodes only while someone watches. */
#include <gst/rtsp-server/rtsp-server.h>
#include <string.h>

#include "image/image.h"
#include "inlet.h"

#define DEFAULT_PORT 8554
#define CLEANUP_SECONDS 5

typedef struct server {
    char *address; /* "host port" */
    GstRTSPServer *rtsp;
    GMainLoop *loop;
    GThread *thread;
    GHashTable *paths; /* the set of those in use */
} server;

static GMutex servers_lock;
static GHashTable *servers; /* by address */

/* Makes the pipeline of one path. It may outlive its sink, so the state that they share is here. */
typedef struct Feed {
    GstRTSPMediaFactory factory;
    fv_stream_options options; /* its texts are constants, or unused */
    GMutex lock;
    GWeakRef bin; /* the latest that was made, which holds the inlet's elements */
    fv_inlet inlet;
} Feed;

typedef GstRTSPMediaFactoryClass FeedClass;
GType feed_get_type(void);
G_DEFINE_TYPE(Feed, feed, GST_TYPE_RTSP_MEDIA_FACTORY)

static GstElement *build_bin(Feed *feed, fv_error *failure)
{
    fv_chain chain = {GST_BIN(gst_bin_new(NULL))};
    g_mutex_lock(&feed->lock);
    fv_chain_inlet(&chain, &feed->inlet, &feed->options, true);
    fv_chain_encode(&chain, &feed->options);
    fv_chain_payload(&chain, feed->options.codec);
    g_weak_ref_set(&feed->bin, chain.failure.status ? NULL : chain.bin);
    g_mutex_unlock(&feed->lock);
    *failure = chain.failure;
    return GST_ELEMENT(chain.bin);
}

static GstElement *create_element(GstRTSPMediaFactory *factory, const GstRTSPUrl *url)
{
    (void)url;
    fv_error failure;
    return build_bin((Feed *)factory, &failure);
}

/* All viewers share one pipeline, whichever name or query they reach it by. */
static char *make_key(GstRTSPMediaFactory *factory, const GstRTSPUrl *url)
{
    (void)factory, (void)url;
    return g_strdup("all");
}

static void finalize_feed(GObject *object)
{
    g_weak_ref_clear(&((Feed *)object)->bin);
    g_mutex_clear(&((Feed *)object)->lock);
    G_OBJECT_CLASS(feed_parent_class)->finalize(object);
}

static void feed_class_init(FeedClass *class)
{
    class->create_element = create_element;
    class->gen_key = make_key;
    G_OBJECT_CLASS(class)->finalize = finalize_feed;
}

static void feed_init(Feed *feed)
{
    g_mutex_init(&feed->lock);
    g_weak_ref_init(&feed->bin, NULL);
    gst_rtsp_media_factory_set_shared(&feed->factory, TRUE);
}

static gpointer serve(gpointer loop)
{
    g_main_context_push_thread_default(g_main_loop_get_context(loop));
    g_main_loop_run(loop);
    g_main_context_pop_thread_default(g_main_loop_get_context(loop));
    return NULL;
}

/* Viewers who vanish without a word would otherwise be sent to for ever. */
static gboolean expire_sessions(gpointer rtsp)
{
    g_autoptr(GstRTSPSessionPool) sessions = gst_rtsp_server_get_session_pool(rtsp);
    gst_rtsp_session_pool_cleanup(sessions);
    return G_SOURCE_CONTINUE;
}

static fv_status start_server(const fv_uri *uri, const char *host, int port, server **out,
                              fv_error *err)
{
    g_autofree char *service = g_strdup_printf("%d", port);
    g_autoptr(GstRTSPServer) rtsp =
        g_object_new(GST_TYPE_RTSP_SERVER, "address", host, "service", service, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(GSource) listener = gst_rtsp_server_create_source(rtsp, NULL, &error);
    if (!listener)
        return fv_fail(err, FV_ERR_IO, "cannot serve %s: %s", uri->name,
                       error ? error->message : "the address cannot be used");

    g_autoptr(GMainContext) context = g_main_context_new();
    g_autoptr(GSource) timer = g_timeout_source_new_seconds(CLEANUP_SECONDS);
    g_source_set_callback(timer, expire_sessions, rtsp, NULL);
    g_source_attach(timer, context);
    g_source_attach(listener, context);
    server *self = *out = g_new0(server, 1);
    self->rtsp = g_steal_pointer(&rtsp);
    self->loop = g_main_loop_new(context, FALSE);
    self->thread = g_thread_new("rtsp", serve, self->loop);
    self->paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return FV_OK;
}

static GstRTSPFilterResult dismiss(GstRTSPServer *rtsp, GstRTSPClient *client, gpointer user)
{
    (void)rtsp, (void)client, (void)user;
    return GST_RTSP_FILTER_REMOVE;
}

static gboolean quit(gpointer user)
{
    const server *self = user;
    gst_rtsp_server_client_filter(self->rtsp, dismiss, NULL);
    g_main_loop_quit(self->loop);
    return G_SOURCE_REMOVE;
}

static void stop_server(gpointer user)
{
    server *self = user;
    /* From inside the loop, which may not be running yet. */
    g_autoptr(GSource) idle = g_idle_source_new();
    g_source_set_callback(idle, quit, self, NULL);
    g_source_attach(idle, g_main_loop_get_context(self->loop));
    g_thread_join(self->thread);
    g_main_loop_unref(self->loop);
    g_object_unref(self->rtsp);
    g_hash_table_unref(self->paths);
    g_free(self->address);
    g_free(self);
}

typedef struct served {
    fv_sink sink;
    Feed *feed;
    server *server; /* NULL unless `path` is mounted */
    char *path;
} served;

static fv_status mount(served *self, const fv_uri *uri, fv_error *err)
{
    const char *host = *uri->host ? uri->host : "127.0.0.1";
    const int port = uri->port ? uri->port : DEFAULT_PORT;
    g_autofree char *address = g_strdup_printf("%s %d", host, port);
    if (!servers)
        servers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, stop_server);
    server *found = g_hash_table_lookup(servers, address);
    if (!found) {
        FV_TRY(start_server(uri, host, port, &found, err));
        found->address = g_steal_pointer(&address);
        g_hash_table_insert(servers, found->address, found);
    }
    if (!g_hash_table_add(found->paths, g_strdup(self->path)))
        return fv_fail(err, FV_ERR_ARGUMENT, "%s is served already", uri->name);

    g_autoptr(GstRTSPMountPoints) mounts = gst_rtsp_server_get_mount_points(found->rtsp);
    gst_rtsp_mount_points_add_factory(mounts, self->path, g_object_ref(&self->feed->factory));
    self->server = found;
    fv_host->log(FV_LOG_INFO, "serving rtsp://%s:%d%s", host, port, self->path);
    return FV_OK;
}

/* A viewer who cannot keep up misses frames, and holds up nothing. */
static fv_status offer_frame(fv_sink *sink, const fv_sample *sample, fv_error *err)
{
    (void)err;
    Feed *feed = ((served *)sink)->feed;
    g_mutex_lock(&feed->lock);
    g_autoptr(GstElement) bin = g_weak_ref_get(&feed->bin);
    if (bin && !fv_inlet_is_full(&feed->inlet))
        fv_inlet_push(&feed->inlet, &sample->image->frame, GST_CLOCK_TIME_NONE);
    g_mutex_unlock(&feed->lock);
    return FV_OK;
}

static fv_status close_served(fv_sink *sink, fv_error *err)
{
    (void)err;
    served *self = (served *)sink;
    g_mutex_lock(&self->feed->lock);
    g_autoptr(GstElement) bin = g_weak_ref_get(&self->feed->bin);
    if (bin)
        gst_app_src_end_of_stream(self->feed->inlet.source);
    g_mutex_unlock(&self->feed->lock);

    g_mutex_lock(&servers_lock);
    if (self->server) {
        g_autoptr(GstRTSPMountPoints) mounts = gst_rtsp_server_get_mount_points(self->server->rtsp);
        gst_rtsp_mount_points_remove_factory(mounts, self->path);
        g_hash_table_remove(self->server->paths, self->path);
        if (!g_hash_table_size(self->server->paths))
            g_hash_table_remove(servers, self->server->address);
    }
    g_mutex_unlock(&servers_lock);
    g_object_unref(self->feed);
    g_free(self->path);
    g_free(self);
    return FV_OK;
}

fv_status fv_gst_open_server(const fv_uri *uri, const fv_stream_options *options, fv_sink **out,
                             fv_error *err)
{
    static const fv_sink_ops ops = {.write = offer_frame, .close = close_served};
    if (*uri->login || strcmp(uri->scheme, "rtsp") != 0)
        return fv_fail(err, FV_ERR_UNSUPPORTED, "%s: the RTSP server has no login and no TLS",
                       uri->name);
    if (uri->path[0] != '/' || !uri->path[1])
        return fv_fail(err, FV_ERR_ARGUMENT, "%s needs a name, as in rtsp://@:8554/name",
                       uri->name);

    served *self = g_new(served, 1);
    *self = (served){{&ops}, g_object_new(feed_get_type(), NULL), NULL, g_strdup(uri->path)};
    self->feed->options = *options;
    *out = &self->sink;
    /* A trial, so that a missing encoder shows now, and not when a viewer comes. */
    fv_error failure;
    gst_object_unref(gst_object_ref_sink(build_bin(self->feed, &failure)));
    if (failure.status)
        return fv_fail(err, failure.status, "%s: %s", uri->name, failure.message);

    g_mutex_lock(&servers_lock);
    const fv_status status = mount(self, uri, err);
    g_mutex_unlock(&servers_lock);
    return status;
}
