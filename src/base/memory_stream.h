/* A stream into memory. glibc's open_memstream() will not do: it hides a failure to grow. */
#ifndef FV_BASE_MEMORY_STREAM_H
#define FV_BASE_MEMORY_STREAM_H

#include "base/file.h"

/*
 * Empties `out`, and gives a stream that appends to it and keeps a NUL after its bytes. ferror()
 * and fclose() report lost bytes. The caller frees `out->data` in any case. NULL when out of
 * memory.
 */
FILE *fv_memory_stream_open(fv_bytes *out);

#endif
