#include "formats/protobuf.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory.h"

/* protobuf-c copies all that it has of a message whenever another part of it comes. */
enum {
    MOST_PARTS = 64
};

static void *allocate(void *ran_out, size_t size)
{
    void *memory = fv_alloc_aligned(size);
    *(bool *)ran_out |= !memory;
    return memory;
}

static void release(void *ran_out, void *memory)
{
    (void)ran_out;
    free(memory);
}

static uint64_t read_varint(const uint8_t *bytes, size_t size, size_t *at)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && *at < size; shift += 7) {
        const uint8_t byte = bytes[(*at)++];
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* The length of the body of a field with this tag. `at` moves on to that body. */
static uint64_t read_length(uint64_t tag, const uint8_t *bytes, size_t size, size_t *at)
{
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        read_varint(bytes, size, at);
        return 0;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        return read_varint(bytes, size, at);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        return sizeof(uint32_t);
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        return sizeof(uint64_t);
    default:
        return size - *at;
    }
}

/* What can be told of a message before it is decoded, which takes many times its size. */
typedef struct survey {
    int64_t nodes;
    bool is_scattered;
} survey;

/* Returns by how much the last field runs past the end, or 0. */
static uint64_t look_over(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t size,
                          survey *found)
{
    size_t parts = 0;
    for (size_t at = 0; at < size;) {
        const uint64_t tag = read_varint(bytes, size, &at);
        const uint64_t length = read_length(tag, bytes, size, &at);
        if (length > size - at)
            return length - (size - at);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, (unsigned)(tag >> 3));
        if (field && field->type == PROTOBUF_C_TYPE_MESSAGE) {
            found->nodes += strcmp(field->name, "nodes") == 0 || strstr(field->name, "layers");
            parts += field->label != PROTOBUF_C_LABEL_REPEATED;
            found->is_scattered |= parts > MOST_PARTS;
            look_over(field->descriptor, bytes + at, length, found);
        }
        at += length;
    }
    return 0;
}

fv_status fv_protobuf_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes,
                             size_t size, ProtobufCMessage **out, fv_error *err)
{
    survey found = {0};
    const uint64_t missing = look_over(type, bytes, size, &found);
    if (missing)
        return fv_fail(err, FV_ERR_FORMAT,
                       "the file is cut short: it has %zu bytes and lacks at least %" PRIu64
                       "; download or copy it again",
                       size, missing);
    FV_TRY(fv_limit_check(&fv_limit_nodes, found.nodes, err, "the model"));

    bool ran_out = false;
    ProtobufCAllocator allocator = {allocate, release, &ran_out};
    *out = found.is_scattered ? NULL : protobuf_c_message_unpack(type, &allocator, size, bytes);
    if (*out)
        return FV_OK;
    if (ran_out)
        return fv_out_of_memory(err);
    return fv_fail(err, FV_ERR_FORMAT,
                   "the file is corrupt or cut short; download or copy it again");
}
