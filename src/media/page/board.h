/*
 * Where streams post and clients read, from any thread. It keeps only each stream's latest picture
 * and a ring of results, and no lock is held while a client is served. So a slow client misses
 * things, and never holds up a stream or another client.
 */
#ifndef FV_MEDIA_PAGE_BOARD_H
#define FV_MEDIA_PAGE_BOARD_H

#include <jansson.h>

#include "base/limits.h"
#include "media/page/shot.h"

typedef struct fv_board fv_board;

/* NULL when out of memory. */
fv_board *fv_board_create(void);
/* Ends every wait, and gives the feeds a moment to send what they have left. */
void fv_board_close(fv_board *board);
/* NULL is allowed. */
void fv_board_destroy(fv_board *board);

/* The streams' side, as in fv_sink_ops. */
fv_status fv_board_check_stream(int stream, fv_error *err);
bool fv_board_wants_picture(fv_board *board, int stream);
fv_status fv_board_post(fv_board *board, const fv_sample *sample, fv_error *err);
void fv_board_set_title(fv_board *board, const char *text);
void fv_board_attach(fv_board *board, fv_pipeline *pipeline, int stream);

/* The streams that a client watches, and how far it has come. */
typedef struct fv_viewer {
    bool streams[FV_LIMIT_PAGE_STREAMS];
    int64_t seen; /* the serial number of a picture; 0 is before the first */
} fv_viewer;

bool fv_board_has_stream(fv_board *board, int stream);

/* The serial number of the newest picture. */
int64_t fv_board_serial(fv_board *board);

/*
 * Waits a second at most for pictures that `viewer` has not seen. Each entry of `shots` becomes
 * NULL or such a picture, which the caller releases. False once the board is closed.
 */
bool fv_board_take_pictures(fv_board *board, fv_viewer *viewer,
                            fv_shot *shots[FV_LIMIT_PAGE_STREAMS]);

/* A client that stays, for pictures or for events. */
typedef struct fv_member {
    bool wants_events;
    int64_t next_event;
} fv_member;

/* Fails if there are too many. Otherwise fv_board_leave() must follow. */
fv_status fv_board_join(fv_board *board, fv_member *member, fv_error *err);
void fv_board_leave(fv_board *board, const fv_member *member);

/*
 * Waits a second at most for the member's next result. `*json` is its line, which the caller
 * frees, or NULL. `*missed` results came before it that the ring no longer has. False once the
 * board is closed and none is left.
 */
bool fv_board_take_event(fv_board *board, fv_member *member, char **json, int64_t *missed);

/* The document of /status. NULL when out of memory. */
json_t *fv_board_status(fv_board *board);

/* FV_ERR_UNSUPPORTED if no pipeline writes to the page. */
fv_status fv_board_set_threshold(fv_board *board, const char *value, fv_error *err);

#endif
