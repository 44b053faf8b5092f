/* The replies that carry pictures or results. */
#ifndef FV_MEDIA_PAGE_FEEDS_H
#define FV_MEDIA_PAGE_FEEDS_H

#include "media/page/board.h"
#include "media/page/http.h"

typedef void fv_route_fn(fv_board *board, const fv_request *request, fv_reply *reply);

/* One stream's next picture, and all its pictures as MJPEG. */
fv_route_fn fv_serve_snapshot, fv_serve_mjpeg;

/* Every result, as server-sent events. */
fv_route_fn fv_serve_events;

/*
 * For the page's script: the pictures after a serial number, with their results, as one form. A
 * browser allows only six connections to a host, so the streams share one. And as the script asks
 * again only when it is done, no delay builds up in the buffers of a slow link.
 */
fv_route_fn fv_serve_pictures;

#endif
