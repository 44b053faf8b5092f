#include <stdlib.h>

#include "base/memory_stream.h"
#include "engine/engine.h"
#include "formats/engine/engine_file.h"

static fv_status write_to(FILE *stream, fv_engine *engine, const char *description, fv_error *err)
{
    fv_arena arena = {0};
    fv_choices choices;
    fv_status status = fv_engine_choices(engine, &arena, &choices, err);
    if (status == FV_OK)
        status = fv_engine_file_write(fv_engine_model(engine), description, &choices, stream, err);
    fv_arena_free(&arena);
    return status;
}

fv_status fv_engine_save(fv_engine *engine, const char *description, const char *path,
                         fv_error *err)
{
    fv_file_writer file;
    FV_TRY(fv_file_begin(path, &file, err));
    const fv_status status = write_to(file.stream, engine, description, err);
    if (status == FV_OK)
        return fv_file_commit(&file, err);
    fv_file_abandon(&file);
    return status;
}

fv_status fv_engine_save_memory(fv_engine *engine, const char *description, void **bytes,
                                size_t *size, fv_error *err)
{
    *bytes = NULL;
    fv_bytes file;
    FILE *stream = fv_memory_stream_open(&file);
    if (!stream)
        return fv_out_of_memory(err);
    fv_status status = write_to(stream, engine, description, err);
    if (fclose(stream) != 0)
        status = fv_out_of_memory(err);
    if (status != FV_OK) {
        free(file.data);
        return status;
    }
    *bytes = file.data;
    *size = file.size;
    return FV_OK;
}
