/* The Ring-LWE steps that every scheme shares. They end with both sides' work->message equal. */
#ifndef NHKEX_CORE_LWE_H
#define NHKEX_CORE_LWE_H

#include "core/work.h"

/* Makes an offer and its secret from work->seed and a noise key. */
void nh_lwe_offer(struct nh_work *work, uint8_t *offer, uint8_t *secret, const uint8_t key[32]);

/* After nh_read_offer: encrypts work->message or, with reconciliation, sets it. */
void nh_lwe_reply(struct nh_work *work, uint8_t *reply, const uint8_t key[32]);

/* Sets work->message. False if the reply has a coefficient that is not below q, except in a CCA
 * scheme, which takes it mod q. */
bool nh_lwe_recover(struct nh_work *work, const uint8_t *secret, const uint8_t *reply);

#endif
