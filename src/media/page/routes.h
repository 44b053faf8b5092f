#ifndef FV_MEDIA_PAGE_ROUTES_H
#define FV_MEDIA_PAGE_ROUTES_H

#include "media/page/board.h"
#include "media/page/guard.h"

typedef struct fv_site {
    fv_guard guard;
    fv_board *board;
} fv_site;

/* Answers any request. `site` is an fv_site. */
void fv_site_handle(void *site, const fv_request *request, fv_reply *reply);

#endif
