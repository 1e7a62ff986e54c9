/* Unwinds a function that has no unwind table, as those of musl, by following its code to where it returns.
 */
#pragma once

#include "samplers/target/modules.h"
#include "samplers/target/registers.h"

/* As distances from the stack pointer. */
struct epilogue {
	int64_t frame_bytes;              /* up to the caller's stack pointer */
	int64_t saved_at[REGISTER_COUNT]; /* -1 for a register that the function does not restore */
};

/* False if no return is near, or the stack pointer cannot be followed to it. The return address is that of
 * REG_LINK. */
bool epilogue_find(const struct module *module, uint64_t address, struct epilogue *out);
