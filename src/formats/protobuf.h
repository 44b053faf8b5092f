/* Decoding the formats that are Protocol Buffers. No schema of ours contains itself. */
#ifndef FV_FORMATS_PROTOBUF_H
#define FV_FORMATS_PROTOBUF_H

#include <protobuf-c/protobuf-c.h>

#include "base/error.h"

/*
 * Decodes a message, or says whether it is cut or corrupt. Fields named "nodes" or "layers" count
 * towards the limit on nodes. Arrays are aligned and come from malloc(), so a blob may adopt one
 * whose pointer is then set to NULL. Free the message with protobuf_c_message_free_unpacked() and
 * no allocator.
 */
fv_status fv_protobuf_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes,
                             size_t size, ProtobufCMessage **out, fv_error *err);

#endif
