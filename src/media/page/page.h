/* The live page: a sink that serves its streams to browsers. docs/live-page.md describes it. */
#ifndef FV_MEDIA_PAGE_H
#define FV_MEDIA_PAGE_H

#include "media/sink.h"

fv_sink_open_fn fv_page_open;

#endif
