// Passes a small item to a receiver that is spinning, in half the trips that a wait list takes.
//
// A receiver that finds its channel empty keeps the lock, and marks the lock's word as an offer.
// The next lane to try the lock takes the offer with the same exchange, and answers it: with its
// item if it can, and otherwise with a refusal, upon which the receiver queues as usual. As the
// receiver holds the lock all the while, nobody overtakes it. Only the receiver unlocks.
#ifndef WA_HANDOFF_H
#define WA_HANDOFF_H

#include <stddef.h>
#include <stdint.h>

enum { WA__HANDOFF_BYTES = 8 };

struct wa__handoff {
  /// Each holds half of the item and names the offer, so no flag has to follow.
  uint64_t answer[2];
};

/// Takes `lock`, refusing any offer.
void wa__handoff_lock(struct wa__handoff *handoff, uint32_t *lock);

/// Gives `item` to a receiver that makes an offer, and returns true. Or takes `lock`. The hint
/// affects only the speed.
bool wa__handoff_send(struct wa__handoff *handoff, uint32_t *lock, const void *item, size_t size,
                      bool expects_offer);

/// With `lock` held: the offer that this lane of `worker` could make. It changes nothing.
uint32_t wa__handoff_offer(const struct wa__handoff *handoff, uint32_t worker);

/// With `lock` held, makes that offer and waits a short while. Returns true with `*item` written
/// and the lock released, or false with the lock still held.
bool wa__handoff_receive(struct wa__handoff *handoff, uint32_t *lock, uint32_t offer, void *item,
                         size_t size);

#endif
