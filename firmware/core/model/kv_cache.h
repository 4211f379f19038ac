/* The KV caches, and which tokens each holds. One is current: the model runs on it. */
#ifndef ZL_FIRMWARE_CORE_KV_CACHE_H
#define ZL_FIRMWARE_CORE_KV_CACHE_H

#include <stdint.h>

/* A chat's next prompt may differ from the last in the tokens that asked for the reply. */
#define ZL_TURN_TOKENS 8

/* Makes a cache current for this prompt, and returns how many of its first tokens that one holds,
 * as `engine` computes them: at most `reusable`. */
uint32_t zl_kv_cache_choose(const uint32_t *prompt, uint32_t count, uint32_t reusable,
                            uint32_t engine);

/* The rest is about the current cache. */

uint64_t zl_kv_cache_address(void);
uint32_t zl_kv_cache_held(void);

/* The token that was last recorded there, even if it has been truncated since. */
uint32_t zl_kv_cache_token(uint32_t position);

/* The cache maintenance that `engine` needs before it reads or writes there. */
void zl_kv_cache_hand_to(uint32_t engine);

/* The engine that has the cache has run these tokens, and the cache now ends with them. */
void zl_kv_cache_record(uint32_t position, const uint32_t *tokens, uint32_t count);

/* Writes zeros over its first positions. The CPU must have it, and it must hold no tokens. */
void zl_kv_cache_zero(uint32_t positions);

/* Forgets all but the first positions. With a state it may hold fewer then: see checkpoints.h. */
void zl_kv_cache_truncate(uint32_t positions);

/* It is no conversation's: the next prompt that needs a cache may take it first. */
void zl_kv_cache_give_up(void);

/* Empties all caches, and makes the plan's current. */
void zl_kv_cache_forget_all(void);

#endif
