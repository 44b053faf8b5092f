#ifndef FV_CUDA_KERNELS_ELEMENT_CUH
#define FV_CUDA_KERNELS_ELEMENT_CUH

#include "cuda/kernels/common.cuh"
#include "cuda/kernels/element.h"

template <class T> DEVICE T &element(const fv_typed &array, int at)
{
    return static_cast<T *>(array.data)[at];
}

DEVICE bool is_real(const fv_typed &array)
{
    return array.dtype == FV_F32 || array.dtype == FV_F16;
}

DEVICE float get_real(const fv_typed &from, int at)
{
    return from.dtype == FV_F16 ? __half2float(element<half>(from, at)) : element<float>(from, at);
}

/* A float64 gives its bits. */
DEVICE int64_t get_integer(const fv_typed &from, int at)
{
    switch (from.dtype) {
    case FV_BOOL:
        return element<uint8_t>(from, at) != 0;
    case FV_U8:
        return element<uint8_t>(from, at);
    case FV_I8:
        return element<int8_t>(from, at);
    case FV_U16:
        return element<uint16_t>(from, at);
    case FV_I16:
        return element<int16_t>(from, at);
    case FV_U32:
        return element<uint32_t>(from, at);
    case FV_I32:
        return element<int32_t>(from, at);
    default:
        return element<int64_t>(from, at);
    }
}

DEVICE void put(const fv_typed &to, int at, int64_t value)
{
    switch (to.dtype) {
    case FV_BOOL:
        element<uint8_t>(to, at) = value != 0;
        break;
    case FV_U8:
    case FV_I8:
        element<uint8_t>(to, at) = value;
        break;
    case FV_U16:
    case FV_I16:
        element<uint16_t>(to, at) = value;
        break;
    case FV_U32:
    case FV_I32:
        element<uint32_t>(to, at) = value;
        break;
    default:
        element<int64_t>(to, at) = value;
    }
}

DEVICE void put(const fv_typed &to, int at, float value)
{
    if (to.dtype == FV_F16)
        element<half>(to, at) = __float2half_rn(value);
    else
        element<float>(to, at) = value;
}

/* Both are real, or both are of one other type. */
DEVICE void move(const fv_typed &to, int to_at, const fv_typed &from, int from_at)
{
    if (is_real(from))
        put(to, to_at, get_real(from, from_at));
    else
        put(to, to_at, get_integer(from, from_at));
}

DEVICE int offset(const fv_strided &array, int a, int b = 0, int c = 0, int d = 0)
{
    return a * array.strides[0] + b * array.strides[1] + c * array.strides[2] +
           d * array.strides[3];
}

/* Zero if the operand is absent. It does not branch, so that several loads can wait together. */
template <class... Index> DEVICE float real_at(const fv_strided &from, Index... index)
{
    const fv_typed &array = from.elements;
    const int at = offset(from, index...);
    half narrow = __float2half_rn(0);
    float wide = 0;
    load_if(array.dtype == FV_F16, static_cast<const half *>(array.data) + at, narrow);
    load_if(array.dtype == FV_F32, static_cast<const float *>(array.data) + at, wide);
    return wide + __half2float(narrow);
}

template <class Value, class... Index>
DEVICE void put_at(const fv_strided &to, Value value, Index... index)
{
    put(to.elements, offset(to, index...), value);
}

/* The kernel goes on, and leaves out whatever needed the value. */
DEVICE void report(const fv_alarm &alarm, fv_fault_kind kind, int64_t value, int bound)
{
    *alarm.fault = {alarm.node, kind, bound, value};
}

#endif
