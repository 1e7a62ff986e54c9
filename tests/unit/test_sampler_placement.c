#include "samplers/probes/placement.h"

#include "samplers/stacks/registers.h"
#include "tests/unit/unit.h"

enum { REG_R8 = 8 };

#define CHOOSE(bytes) choose(bytes, sizeof(bytes) - 1)

/* Follows the first two arguments. */
static struct placement choose(const char *bytes, size_t length)
{
	uint8_t code[PLACEMENT_CODE_BYTES];
	struct placement placement;
	memset(code, 0xcc, sizeof code);
	memcpy(code, bytes, length);
	assert_true(placement_choose(code, sizeof code, (uint8_t[]){ REG_DI, REG_SI }, &placement));
	return placement;
}

static void assert_emulated_at(struct placement placement, int distance)
{
	assert_false(placement.stepped);
	assert_int_equal(placement.distance, distance);
}

static void assert_stepped_at_entry(struct placement placement)
{
	assert_true(placement.stepped);
	assert_int_equal(placement.distance, 0);
	assert_int_equal(placement.registers[0], REG_DI);
}

static void a_probe_moves_to_the_first_push_or_branch(void **state)
{
	assert_emulated_at(CHOOSE("\x41\x54"), 0);             /* push %r12 */
	assert_emulated_at(CHOOSE("\xf3\x0f\x1e\xfa\x55"), 4); /* endbr64; push %rbp */
	assert_emulated_at(CHOOSE("\x48\x85\xff\x0f\x84"), 3); /* test %rdi,%rdi; je */
	/* mov %fs:0x28,%rax; cmpb $0,0x55555555(%rip); movw $0x5555,8(%rsp); push %rbx */
	assert_emulated_at(CHOOSE("\x64\x48\x8b\x04\x25\x28\0\0\0"
	                          "\x80\x3d\x55\x55\x55\x55\0"
	                          "\x66\xc7\x44\x24\x08\x55\x55\x53"),
	                   23);
}

static void an_argument_is_followed_to_its_copy(void **state)
{
	/* mov %rdi,%r8; xor %edi,%edi; jmp */
	struct placement placement = CHOOSE("\x49\x89\xf8\x31\xff\xe9");
	assert_emulated_at(placement, 5);
	assert_int_equal(placement.registers[0], REG_R8);
	assert_int_equal(placement.registers[1], REG_SI);
}

static void it_stays_at_the_entry_when_in_doubt(void **state)
{
	assert_stepped_at_entry(CHOOSE("\x48\x83\xec\x08\x55")); /* the stack pointer moves */
	assert_stepped_at_entry(CHOOSE("\x48\x83\xc7\x07\x55")); /* the argument changes */
	assert_stepped_at_entry(CHOOSE("\x89\xf8\x31\xff\x55")); /* only half of it was copied */
	assert_stepped_at_entry(CHOOSE("\x48\xf7\xe6\x55"));     /* mul is not in the list */
}

static void a_vector_instruction_gets_no_probe(void **state)
{
	uint8_t code[PLACEMENT_CODE_BYTES] = { 0xc5, 0xfa, 0x7f, 0x00, 0x55 }; /* vmovdqu %xmm0,(%rax) */
	assert_false(
		placement_choose(code, sizeof code, (uint8_t[]){ REG_AX, REG_AX }, &(struct placement){ 0 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_probe_moves_to_the_first_push_or_branch),
		cmocka_unit_test(an_argument_is_followed_to_its_copy),
		cmocka_unit_test(it_stays_at_the_entry_when_in_doubt),
		cmocka_unit_test(a_vector_instruction_gets_no_probe),
	};
	return cmocka_run_group_tests_name("sampler_placement", tests, NULL, NULL);
}
