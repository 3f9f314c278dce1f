// The host service "gunzip". It gives -ERANGE if the output has no room, and -EILSEQ for bad data.
#define ZLIB_CONST
#include <errno.h>
#include <warpasync/service.h>
#include <zlib.h>

static long gunzip(void *, const void *input, size_t input_size, void *output, size_t output_size) {
  z_stream stream = {
      .next_in = input, .avail_in = input_size, .next_out = output, .avail_out = output_size};
  if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK)
    return -ENOMEM;
  int state = Z_OK;
  while ((state = inflate(&stream, Z_FINISH)) == Z_STREAM_END && stream.avail_in > 0)
    inflateReset(&stream); // One gzip file may follow another.
  inflateEnd(&stream);
  if (state == Z_STREAM_END)
    return (long)(output_size - stream.avail_out);
  return state == Z_BUF_ERROR && stream.avail_out == 0 ? -ERANGE : -EILSEQ;
}

[[gnu::constructor]] static void offer(void) { wa_service_register("gunzip", gunzip, NULL); }
