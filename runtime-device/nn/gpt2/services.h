// What the device asks of runtime-host/nn/gpt2_services.c. Types have one layout on both sides.
#ifndef WA_GPT2_SERVICES_H
#define WA_GPT2_SERVICES_H

#include <stdint.h>
#include <warpasync/nn_files.h>

#define WA__GPT2_SERVICE "wa.gpt2"

enum { WA__GPT2_MESSAGE_BYTES = 512, WA__GPT2_MAX_TEXT_BYTES = 64 << 20 };

enum wa__gpt2_verb {
  WA__GPT2_BEGIN,    // Gives a new handle, as a uint64_t.
  WA__GPT2_OPEN,     // A folder's name follows the call. Gives a wa__gpt2_opened.
  WA__GPT2_PIECES,   // Gives `vocabulary + 1` offsets as uint32_t, and then the tokens' bytes.
  WA__GPT2_ENCODE,   // Text follows the call. Gives its ids.
  WA__GPT2_ADAPT,    // An adapter's folder follows the call.
  WA__GPT2_LOAD,     // `argument` is the type. Gives a wa_gpt2_weights, and then its layers.
  WA__GPT2_ALLOCATE, // Gives the address of `argument` bytes on the device, held until the end.
  WA__GPT2_READ,     // Gives the weights' block from `argument` on, and drops it after its end.
  WA__GPT2_ERROR,    // Gives the cause of the last failure, with its zero.
  WA__GPT2_END,
};

struct wa__gpt2_call {
  uint64_t verb, handle, argument;
};

struct wa__gpt2_opened {
  wa_gpt2_config config;
  uint64_t piece_bytes; // Of the answer to WA__GPT2_PIECES; 0 with no tokenizer.
  uint64_t is_int4;
};

#endif
