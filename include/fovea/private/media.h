/* What the programs need to name streams and their files. Private; see file.h. */
#ifndef FOVEA_PRIVATE_MEDIA_H
#define FOVEA_PRIVATE_MEDIA_H

#include "fovea/media.h"

typedef enum fv_uri_kind {
    FV_URI_UNKNOWN = 0, /**< a scheme that Fovea lacks */
    FV_URI_PHOTOS = 1,  /**< a photo, a folder or a pattern: any path that is nothing below */
    FV_URI_VIDEO = 2,   /**< a video file, by its extension */
    FV_URI_JSON = 3,    /**< a .json, .jsonl or .ndjson file, which gets a line for each result */
    FV_URI_CAMERA = 4,  /**< /dev/videoN, v4l2://, csi://N or N */
    FV_URI_NETWORK = 5, /**< rtsp://, rtsps://, rtp://, rtmp://, rtpmp2ts:// */
    FV_URI_PATTERN = 6, /**< test:// */
    FV_URI_WINDOW = 7,  /**< display://N or display */
    FV_URI_PAGE = 8     /**< http://, https://, webrtc:// */
} fv_uri_kind;

FV_API fv_uri_kind fv_uri_get_kind(const char *uri);

/** Takes the password out of every URI in `text`, in place. */
FV_API void fv_uri_hide_passwords(char *text);

/**
 * Copies `uri` to `out`, as snprintf() would, with `number` for the %i, %04d or * that follows its
 * last slash. False if it has none.
 */
FV_API bool fv_uri_number(const char *uri, int64_t number, char *out, size_t size);

/**
 * Adds to a source of photos, before its first capture. A folder or a pattern is a sequence of
 * its own, and so is a run of single files.
 */
FV_API fv_status fv_source_add_photos(fv_source *source, const char *uri, fv_error *err);

/** The path of a photo, which lives as long as `source`. NULL past the last, and for video. */
FV_API const char *fv_source_photo(const fv_source *source, size_t index);

/** Fails if a pipeline cannot take so many streams. It spares opening them all to learn that. */
FV_API fv_status fv_pipeline_check_size(size_t streams, fv_error *err);

/** Sets the title of a window or of the live page. Other sinks ignore it. */
FV_API void fv_sink_set_status(fv_sink *sink, const char *text);

/** fv_result_json() of a sample that has a result, with its "time" if it has one. */
FV_API fv_status fv_sample_json(const fv_sample *sample, char **json, fv_error *err);

#endif
