/*
 * What a client sends, to a live page that this process serves on the loopback. The first byte
 * picks the page with a token or the one without. Their board is closed, so no request waits for a
 * frame.
 */
#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz/heads.h"
#include "fuzz/support.h"
#include "media/page/routes.h"

typedef struct page {
    fv_site site;
    fv_address address;
    fv_http *server;
} page;

static struct {
    fv_model *model;
    fv_task *task;
    fv_source *source;
    fv_pipeline *pipeline;
    page pages[2];
} scene;

static void post_frame(fv_board *board)
{
    fv_sample sample = {sizeof sample, .source = "rtsp://me:pw@camera/\"\xff"};
    fv_result *result = NULL;
    assert(!fv_image_create(40, 24, FV_PIXEL_RGB, &sample.image, NULL));
    assert(!fv_task_run(scene.task, (const fv_image **)&sample.image, NULL, 1, &result, NULL));
    sample.result = result;
    assert(!fv_board_post(board, &sample, NULL));
    fv_result_destroy(result);
    fv_image_destroy(sample.image);
}

static void serve(page *self, fv_board *board, const char *token)
{
    self->site = (fv_site){{"", token}, board};
    assert(!fv_address_resolve("", 0, &self->address, NULL));
    const int probe = socket(AF_INET, SOCK_STREAM, 0);
    socklen_t size = sizeof self->address.socket.v4;
    assert(!bind(probe, &self->address.socket.any, size));
    assert(!getsockname(probe, &self->address.socket.any, &size));
    close(probe);
    const fv_http_options options = {&self->address, .handle = fv_site_handle, .user = &self->site};
    assert(!fv_http_start(&options, &self->server, NULL));
}

static void start(void)
{
    fv_board *board = fv_board_create();
    assert(!head_model(&heads[0], NULL, 0, &scene.model, NULL));
    assert(!head_task(scene.model, &(fv_setting){0}, &scene.task, NULL));
    assert(!fv_source_create("a \"name\"\n\\", false, NULL, &scene.source, NULL));
    assert(!fv_pipeline_create(&scene.task, 1, NULL, &scene.pipeline, NULL));
    assert(!fv_pipeline_add(scene.pipeline, scene.source, NULL, 0, NULL));
    fv_board_attach(board, scene.pipeline, 0);
    post_frame(board);
    fv_board_close(board);
    serve(&scene.pages[0], board, NULL);
    serve(&scene.pages[1], board, "sesame");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!scene.model)
        start();
    if (size == 0)
        return 0;
    const page *target = &scene.pages[data[0] % 2];
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    /* libFuzzer's alarm may interrupt any of these calls. The connection is made all the same. */
    assert(!connect(client, &target->address.socket.any, sizeof target->address.socket.v4) ||
           errno == EINTR);
    TEMP_FAILURE_RETRY(send(client, data + 1, size - 1, MSG_NOSIGNAL));
    shutdown(client, SHUT_WR);

    /* A request may spell the token with escapes. */
    const bool may_see =
        !target->site.guard.token || memmem(data, size, "sesame", 6) || memchr(data, '%', size);
    char reply[1 << 16];
    for (ssize_t count;
         (count = TEMP_FAILURE_RETRY(recv(client, reply, sizeof reply, MSG_WAITALL))) > 0;) {
        assert(may_see || !memmem(reply, (size_t)count, "\r\nContent-Type: image/jpeg", 26));
        assert(may_see || !memmem(reply, (size_t)count, "\r\nContent-Type: application/json", 32));
    }
    close(client);
    return 0;
}
