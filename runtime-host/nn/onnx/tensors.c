// TensorProto: raw, typed and external data, and files of one tensor.
#include "tensors.h"

#include "model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/// By TensorProto.DataType. Those with a name are unsupported.
static const struct {
  wa_dtype type;
  const char *name;
} types[] = {{.name = "undefined"},  {.type = WA_F32}, {.type = WA_U8},
             {.type = WA_I8},        {.type = WA_U16}, {.type = WA_I16},
             {.type = WA_I32},       {.type = WA_I64}, {.name = "string"},
             {.type = WA_BOOL},      {.type = WA_F16}, {.type = WA_F64},
             {.type = WA_U32},       {.type = WA_U64}, {.name = "complex64"},
             {.name = "complex128"}, {.type = WA_BF16}};
enum { TYPES = sizeof types / sizeof *types };

int wa__onnx_type(const char *path, const char *name, int64_t code, wa_dtype *type) {
  *type = WA_F32;
  bool is_listed = code >= 0 && code < TYPES;
  if (!is_listed || types[code].name)
    return WA__REFUSE(code > 0 ? -ENOTSUP : -EINVAL,
                      "%s: '%.200s' has the unsupported element type %" PRId64 " (%s)", path, name,
                      code, is_listed ? types[code].name : "8 bits or fewer, or unknown");
  *type = types[code].type;
  return 0;
}

static bool parse_size(const char *text, size_t *size) {
  size_t digits = strspn(text, "0123456789");
  *size = strtoull(text, nullptr, 10);
  return digits && digits < 19 && !text[digits];
}

/// Whether `resolved` is in or below the folder that has `other`.
static bool is_beside(const char *resolved, const char *other) {
  char joined[PATH_MAX], folder[PATH_MAX];
  if (wa__sibling_path(joined, other, ".") < 0 || !realpath(joined, folder))
    return false;
  size_t length = strcmp(folder, "/") ? strlen(folder) : 0;
  return strncmp(resolved, folder, length) == 0 && resolved[length] == '/';
}

/// Nothing outside the model's folder is opened, be it through a link. If the model is a link too,
/// as in Hugging Face's cache, the folder where it really lies also counts.
static int locate(const char *path, const char *name, const char *location, char *resolved) {
  char joined[PATH_MAX], real_model[PATH_MAX];
  if (*location != '/' && strncmp(location, "../", 3) != 0 && !strstr(location, "/../")) {
    int result = wa__sibling_path(joined, path, location);
    if (result < 0)
      return result;
    if (!realpath(joined, resolved))
      return wa__file_error("open the external data", joined);
    if (is_beside(resolved, path) ||
        (realpath(path, real_model) && is_beside(resolved, real_model)))
      return 0;
  }
  return WA__REFUSE(-EINVAL, "%s: the data of '%.200s' is in '%.200s', outside the model's folder",
                    path, name, location);
}

/// The bytes of a tensor that go to `to`, unless that is NULL.
struct range {
  size_t first, bytes;
  char *to;
};

static int decode_external(const char *path, const Onnx__TensorProto *proto, const wa_array *array,
                           struct range range) {
  const char *location = "";
  size_t offset = 0, length = array->bytes;
  bool is_sound = true;
  for (size_t i = 0; i < proto->n_external_data; i++) {
    const char *key = text_or_empty(proto->external_data[i]->key);
    const char *value = text_or_empty(proto->external_data[i]->value);
    if (strcmp(key, "location") == 0)
      location = value;
    else if (strcmp(key, "offset") == 0 || strcmp(key, "length") == 0)
      is_sound &= parse_size(value, *key == 'o' ? &offset : &length);
  }
  if (!is_sound || !*location || length != array->bytes)
    return WA__REFUSE(-EINVAL, "%s: '%.200s' needs a location, an offset and a length of %zu", path,
                      array->name, array->bytes);
  char resolved[PATH_MAX];
  struct wa__bytes file;
  int result = locate(path, array->name, location, resolved);
  if (result < 0 || !length || (result = wa__map_file(resolved, &file)) < 0)
    return result;
  if (offset > file.size || length > file.size - offset)
    result = WA__REFUSE(-EINVAL,
                        "%s: '%.200s' ends at byte %zu, but the file has %zu; is the download "
                        "complete?",
                        resolved, array->name, offset + length, file.size);
  else if (range.to)
    memcpy(range.to, file.data + offset + range.first, range.bytes);
  wa__unmap_file(file);
  return result;
}

static int decode(const char *path, const Onnx__TensorProto *proto, wa_array *array,
                  struct range range) {
  *array = (wa_array){.name = text_or_empty(proto->name), .data = range.to};
  int result = wa__onnx_type(path, array->name, proto->data_type, &array->dtype);
  if (result < 0)
    return result;
  if (proto->segment || proto->n_dims > WA_MAX_RANK)
    return WA__REFUSE(-ENOTSUP, "%s: '%.200s' is in segments, or has more than %d axes", path,
                      array->name, WA_MAX_RANK);
  for (; array->rank < (int)proto->n_dims; array->rank++)
    array->shape[array->rank] = proto->dims[array->rank];
  if (!wa__array_bytes(array, &array->bytes))
    return WA__REFUSE(-EINVAL, "%s: '%.200s' has the impossible shape %s", path, array->name,
                      wa__shape_text(array->shape, array->rank).text);
  range.bytes = range.bytes < array->bytes ? range.bytes : array->bytes;
  if (proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
    return decode_external(path, proto, array, range);

  // An element is the low bytes of one in its field.
  size_t item = wa_dtype_bits(array->dtype) / 8, step = 8, found;
  const void *from;
  if (proto->has_raw_data)
    from = proto->raw_data.data, found = proto->raw_data.len, step = item;
  else if (array->dtype == WA_F32)
    from = proto->float_data, found = proto->n_float_data * item, step = 4;
  else if (array->dtype == WA_F64)
    from = proto->double_data, found = proto->n_double_data * item;
  else if (array->dtype == WA_I64)
    from = proto->int64_data, found = proto->n_int64_data * item;
  else if (array->dtype == WA_U32 || array->dtype == WA_U64)
    from = proto->uint64_data, found = proto->n_uint64_data * item;
  else
    from = proto->int32_data, found = proto->n_int32_data * item, step = 4;
  if (found != array->bytes)
    return WA__REFUSE(-EINVAL, "%s: '%.200s' has %zu bytes of data, but %s %s needs %zu", path,
                      array->name, found, wa_dtype_name(array->dtype),
                      wa__shape_text(array->shape, array->rank).text, array->bytes);
  if (range.to && found && step == item)
    memcpy(range.to, (const char *)from + range.first, range.bytes);
  for (size_t done = 0; range.to && step != item && done < range.bytes; done += item)
    memcpy(range.to + done, (const char *)from + ((range.first + done) / item * step), item);
  return 0;
}

int wa__onnx_decode(const char *path, const Onnx__TensorProto *proto, wa_array *array, void *to) {
  return decode(path, proto, array, (struct range){0, SIZE_MAX, to});
}

int wa__onnx_decode_part(const char *path, const Onnx__TensorProto *proto, size_t first,
                         size_t bytes, void *to) {
  return decode(path, proto, &(wa_array){}, (struct range){first, bytes, to});
}

int wa__onnx_read_tensor(const char *path, wa_array **array) {
  *array = nullptr;
  Onnx__TensorProto *proto = nullptr;
  wa_array head, *whole = nullptr;
  int result = wa__onnx_unpack(path, &onnx__tensor_proto__descriptor, &proto);
  if (result == 0 && (result = wa__onnx_decode(path, proto, &head, nullptr)) == 0) {
    whole = malloc(sizeof head + head.bytes + strlen(head.name) + 1);
    result = whole ? wa__onnx_decode(path, proto, whole, whole + 1) : wa__no_memory(path);
    if (result == 0) {
      whole->name = memcpy((char *)(whole + 1) + head.bytes, head.name, strlen(head.name) + 1);
      *array = whole;
    } else {
      free(whole);
    }
  }
  onnx__tensor_proto__free_unpacked(proto, nullptr);
  return result;
}

int wa__onnx_write_tensor(const char *path, const wa_array *array) {
  Onnx__TensorProto proto = ONNX__TENSOR_PROTO__INIT;
  while (proto.data_type < TYPES &&
         (types[proto.data_type].name || types[proto.data_type].type != array->dtype))
    proto.data_type++;
  size_t bytes;
  if (proto.data_type == TYPES || (unsigned)array->rank > WA_MAX_RANK ||
      !wa__array_bytes(array, &bytes) || bytes != array->bytes || bytes > INT32_MAX)
    return WA__REFUSE(-EINVAL, "%s: want an ONNX type, and under 2 GiB that fit the shape", path);
  proto.has_data_type = proto.has_raw_data = true;
  proto.name = (char *)array->name;
  proto.n_dims = array->rank;
  proto.dims = (int64_t *)array->shape;
  proto.raw_data = (ProtobufCBinaryData){bytes, (uint8_t *)(bytes ? array->data : "")};
  char *packed = malloc(onnx__tensor_proto__get_packed_size(&proto));
  if (!packed)
    return wa__no_memory(path);
  struct wa__bytes file = {packed, onnx__tensor_proto__pack(&proto, (uint8_t *)packed)};
  int result = wa__write_file(path, &file, 1);
  free(packed);
  return result;
}
