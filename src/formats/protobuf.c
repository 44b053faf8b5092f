#include <inttypes.h>
#include <stdlib.h>

#include "formats/format.h"

enum {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2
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

/* By how much an outermost field runs past the end, or 0. */
static uint64_t missing_bytes(const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        const uint64_t wire_type = read_varint(bytes, size, &at) & 7;
        if (wire_type != WIRE_VARINT && wire_type != WIRE_BYTES)
            break;
        const uint64_t number = read_varint(bytes, size, &at);
        const uint64_t length = wire_type == WIRE_BYTES ? number : 0;
        if (length > size - at)
            return length - (size - at);
        at += length;
    }
    return 0;
}

fv_status fv_protobuf_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes,
                             size_t size, ProtobufCMessage **out, fv_error *err)
{
    bool ran_out = false;
    ProtobufCAllocator allocator = {allocate, release, &ran_out};
    *out = protobuf_c_message_unpack(type, &allocator, size, bytes);
    if (*out)
        return FV_OK;
    if (ran_out)
        return fv_out_of_memory(err);
    const uint64_t missing = missing_bytes(bytes, size);
    if (missing)
        return fv_fail(err, FV_ERR_FORMAT,
                       "the file is cut short: it has %zu bytes and lacks at least %" PRIu64
                       "; download or copy it again",
                       size, missing);
    return fv_fail(err, FV_ERR_FORMAT,
                   "the file is corrupt or cut short; download or copy it again");
}
