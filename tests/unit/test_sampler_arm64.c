#include "samplers/methods/probes/placement.h"
#include "samplers/target/instruction.h"
#include "tests/unit/unit.h"

#define PACIASP 0xd503233f
#define BTI_C 0xd503245f
#define SAVE_FRAME 0xa9bd7bfd    /* stp x29, x30, [sp, #-48]! */
#define RESTORE_FRAME 0xa8c37bfd /* ldp x29, x30, [sp], #48 */
#define SET_FRAME 0x910003fd     /* mov x29, sp */
#define ADRP_X3 0x90000003
#define CBZ_FORWARD 0xb4000040
#define RET 0xd65f03c0

#define CHOOSE(...) choose((uint32_t[PLACEMENT_CODE_BYTES / 4]){ __VA_ARGS__ })

/* Follows the first two arguments. The distance is UINT8_MAX if there is no place. */
static struct placement choose(const uint32_t *code)
{
	struct placement placement = { .distance = UINT8_MAX };
	placement_choose((const uint8_t *)code, PLACEMENT_CODE_BYTES, (uint8_t[]){ 0, 1 }, 0, &placement);
	return placement;
}

static void assert_at(struct placement placement, int index, bool stepped)
{
	assert_int_equal(placement.distance, 4 * index);
	assert_int_equal(placement.stepped, stepped);
}

static void a_probe_moves_past_the_prologue_to_what_the_kernel_emulates(void **state)
{
	/* ...; sub sp, sp, #1, lsl #12; mrs x2, tpidr_el0; cmp x0, #0; tst x0, #15; cmp x0, x1 */
	struct placement placement = CHOOSE(PACIASP, SAVE_FRAME, SET_FRAME, 0xd14007ff, 0xd53bd042,
	                                    0xf100001f, 0xf2400c1f, 0xeb01001f, ADRP_X3);
	assert_at(placement, 8, false);
	assert_int_equal(placement.pushed_bytes, 48 + 4096);
}

static void an_argument_is_followed_to_its_copy(void **state)
{
	struct placement placement =
		CHOOSE(0xaa0003f3, 0xd2800000, CBZ_FORWARD); /* mov x19, x0; mov x0, #0 */
	assert_at(placement, 2, false);
	assert_int_equal(placement.registers[0], 19);
	assert_int_equal(placement.registers[1], 1);
}

static void it_goes_no_further_than_the_values_and_the_return_address_last(void **state)
{
	static const uint32_t spoilers[] = { 0x2a0003e0, /* mov w0, w0 */
		                             0x9e660040, /* fmov x0, d2 */
		                             0xa9400443, /* ldp x3, x1, [x2] */
		                             0xf8408402, /* ldr x2, [x0], #8 */
		                             0xf9400bfe, /* ldr x30, [sp, #16] */
		                             0x910003bf, /* mov sp, x29 */
		                             0xcb2263ff, /* sub sp, sp, x2 */
		                             RESTORE_FRAME };
	for (size_t i = 0; i < sizeof spoilers / sizeof *spoilers; i++)
		assert_at(CHOOSE(BTI_C, spoilers[i], ADRP_X3), 1, true);
}

static void what_a_probe_would_break_gets_none(void **state)
{
	static const uint32_t fragile[] = { 0xc85f7c43, /* ldxr x3, [x2] */
		                            0xc8047c43, /* stxr w4, x3, [x2] */
		                            0x58000043, /* ldr x3, a literal */
		                            0xd4000001, /* svc #0 */
		                            0xd63f0040, /* blr x2 */
		                            RET };
	for (size_t i = 0; i < sizeof fragile / sizeof *fragile; i++)
		assert_int_equal(CHOOSE(PACIASP, fragile[i], ADRP_X3).distance, UINT8_MAX);
}

static void an_epilogue_tells_where_its_registers_were_saved(void **state)
{
	struct instruction decoded;
	assert_true(instruction_decode((const uint8_t *)&(uint32_t){ RESTORE_FRAME }, 4, 0, &decoded));
	assert_int_equal(decoded.pushed_bytes, -48);
	assert_int_equal(decoded.restored_count, 2);
	assert_int_equal(decoded.restored[1].number, 30);
	assert_int_equal(decoded.restored[1].from, 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_probe_moves_past_the_prologue_to_what_the_kernel_emulates),
		cmocka_unit_test(an_argument_is_followed_to_its_copy),
		cmocka_unit_test(it_goes_no_further_than_the_values_and_the_return_address_last),
		cmocka_unit_test(what_a_probe_would_break_gets_none),
		cmocka_unit_test(an_epilogue_tells_where_its_registers_were_saved),
	};
	return cmocka_run_group_tests_name("sampler_arm64", tests, NULL, NULL);
}
