/* poseNet. The task pairs the peaks; here they become the original's lists. */
#include <math.h>

#include "net.h"

enum {
    MOST_POSES = 100
};

/* Where the keypoint that a link names, from 1, stands among the pose's. -1 if it is missing. */
static int place_of(const json_t *number, const fvc_keypoint *points, int count)
{
    for (int i = 0; i < count; i++)
        if (points[i].id + 1 == (int)json_number_value(number))
            return i;
    return -1;
}

static fv_status add_links(fvc_net *net, fvc_pose *pose, fv_error *err)
{
    const fvc_keypoint *points =
        (fvc_keypoint *)net->keypoints.items + net->keypoints.count - pose->keypoint_count;
    const json_t *skeleton = net_described(net, "skeleton");
    for (size_t i = 0; i < json_array_size(skeleton); i++) {
        const json_t *ends = json_array_get(skeleton, i);
        const int a = place_of(json_array_get(ends, 0), points, pose->keypoint_count);
        const int b = place_of(json_array_get(ends, 1), points, pose->keypoint_count);
        const int link[2] = {a < b ? a : b, a < b ? b : a};
        if (link[0] >= 0) {
            TRY(LIST_APPEND(&net->links, link, err));
            pose->link_count++;
        }
    }
    return FV_OK;
}

static fv_status add_pose(fvc_net *net, const fv_finding *finding, int id, fv_error *err)
{
    fvc_pose pose = {id, finding->box[0], finding->box[1], finding->box[2], finding->box[3]};
    for (size_t i = 0; i < finding->keypoint_count; i++) {
        const fvc_keypoint point = {(int)i, finding->keypoints[i].x, finding->keypoints[i].y};
        if (finding->keypoints[i].score > 0) {
            TRY(LIST_APPEND(&net->keypoints, point, err));
            pose.keypoint_count++;
        }
    }
    if (pose.keypoint_count < 2) {
        net->keypoints.count -= (size_t)pose.keypoint_count;
        return FV_OK;
    }
    TRY(add_links(net, &pose, err));
    return LIST_APPEND(&net->answers, pose, err);
}

fv_status fvc_find_poses(fvc_net *net, const fvc_picture *image, const fvc_pose **out,
                         size_t *count, fv_error *err)
{
    TRY(net_require(net, FVC_FLAGS_POSENET, err));
    TRY(net_run(net, image, 1, err));
    const fv_result *result = net_result(net, 0);
    net->keypoints.count = net->links.count = 0;
    for (size_t i = 0; i < fv_result_count(result) && i < MOST_POSES; i++)
        TRY(add_pose(net, fv_result_finding(result, i), (int)i, err));

    /* The lists have stopped moving. */
    fvc_pose *poses = net->answers.items;
    for (size_t i = 0, point = 0, link = 0; i < net->answers.count; i++) {
        poses[i].keypoints = (fvc_keypoint *)net->keypoints.items + point;
        poses[i].links = poses[i].link_count ? (const int(*)[2])net->links.items + link : NULL;
        point += (size_t)poses[i].keypoint_count;
        link += (size_t)poses[i].link_count;
    }
    *out = poses;
    *count = net->answers.count;
    return net_end_stage(net, STAGE_POST, FV_OK);
}

/* The caller may have made the pose. */
static fv_status check_pose(fvc_net *net, const fvc_pose *pose, fv_error *err)
{
    for (int i = 0; i < pose->keypoint_count; i++)
        if (!fvc_net_class(net, pose->keypoints[i].id))
            return FAIL(err, FV_ERR_ARGUMENT, "a pose has keypoint %d, but the model has %d",
                        pose->keypoints[i].id, net->info.class_count);
    for (int i = 0; i < 2 * pose->link_count; i++) {
        const int end = pose->links[i / 2][i % 2];
        if (end < 0 || end >= pose->keypoint_count)
            return FAIL(err, FV_ERR_ARGUMENT, "a link ends at place %d of %d keypoints", end,
                        pose->keypoint_count);
    }
    return FV_OK;
}

static fv_status draw_pose(fvc_net *net, const fvc_picture *picture, const fvc_pose *pose,
                           unsigned overlay, fv_error *err)
{
    const float size = fmaxf((float)picture->width, (float)picture->height);
    const float reach = fmaxf(size * (float)net->settings.link_scale, 1.5f);
    const float radius = fmaxf(size * (float)net->settings.keypoint_scale, 4);
    const int left = pixel_at(pose->left), top = pixel_at(pose->top);
    TRY(check_pose(net, pose, err));
    if (overlay & FVC_OVERLAY_POSE_BOX)
        TRY(fvc_draw_rect(picture, left, top, pixel_at(pose->right) - left,
                          pixel_at(pose->bottom) - top, (fvc_color){255, 255, 255, 100}, NULL,
                          err));
    for (int i = 0; overlay & FVC_OVERLAY_LINKS && i < pose->link_count; i++) {
        const fvc_keypoint *a = &pose->keypoints[pose->links[i][0]];
        const fvc_keypoint *b = &pose->keypoints[pose->links[i][1]];
        TRY(fvc_draw_line(picture, pixel_at(a->x), pixel_at(a->y), pixel_at(b->x), pixel_at(b->y),
                          reach, fvc_net_class(net, b->id)->color, NULL, err));
    }
    for (int i = 0; overlay & FVC_OVERLAY_KEYPOINTS && i < pose->keypoint_count; i++) {
        const fvc_keypoint *point = &pose->keypoints[i];
        TRY(fvc_draw_disc(picture, pixel_at(point->x), pixel_at(point->y), radius,
                          fvc_net_class(net, point->id)->color, NULL, err));
    }
    return FV_OK;
}

fv_status fvc_draw_poses(fvc_net *net, const fvc_picture *input, const fvc_picture *output,
                         const fvc_pose *poses, size_t count, unsigned overlay, fv_error *err)
{
    TRY(net_begin_drawing(net, FVC_FLAGS_POSENET, input, output, err));
    for (size_t i = 0; i < count; i++)
        TRY(draw_pose(net, output, &poses[i], overlay, err));
    return net_end_stage(net, STAGE_DRAW, FV_OK);
}
