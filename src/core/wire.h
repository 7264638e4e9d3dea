/* Polynomials to and from the bytes of messages and secrets. All of these use work->scratch. */
#ifndef NHKEX_CORE_WIRE_H
#define NHKEX_CORE_WIRE_H

#include "core/work.h"

/* 128 or more fields of `width` bits, touching exactly their own bytes. */
void nh_write_fields(struct nh_work *work, uint8_t *out, const uint16_t *fields, size_t count,
                     unsigned width);
void nh_read_fields(struct nh_work *work, uint16_t *fields, const uint8_t *in, size_t count,
                    unsigned width);

/* Polynomials are transformed, in the order of ring.h. Written ones are in [0, q); read ones can be
 * as large as their fields, and the readers of messages return whether all are below q. */
void nh_write_secret(struct nh_work *work, uint8_t *secret);
void nh_read_secret(struct nh_work *work, const uint8_t *secret);

/* An offer is b and work->seed. It is read into work->peer. */
void nh_write_offer(struct nh_work *work, uint8_t *offer, const uint16_t *b);
bool nh_read_offer(struct nh_work *work, const uint8_t *offer);

/* A reply is u and n hints or compressed levels. u is read into work->peer. */
void nh_write_reply(struct nh_work *work, uint8_t *reply, const uint16_t *u, const uint16_t *tail);
bool nh_read_reply(struct nh_work *work, uint16_t *tail, const uint8_t *reply);

#endif
