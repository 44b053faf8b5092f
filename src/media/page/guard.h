/* Who may use the page. Each check fills in `reply` when it refuses. */
#ifndef FV_MEDIA_PAGE_GUARD_H
#define FV_MEDIA_PAGE_GUARD_H

#include "media/page/http.h"

typedef struct fv_guard {
    const char *host;  /* as in the page's URI */
    const char *token; /* NULL if none is asked for */
} fv_guard;

/* For the page's own files, which hold no data. Any site may link to them. */
bool fv_guard_admits_visit(const fv_guard *guard, const fv_request *request, fv_reply *reply);

/* For all that reads data or changes a setting. */
bool fv_guard_admits_use(const fv_guard *guard, const fv_request *request, fv_reply *reply);

#endif
