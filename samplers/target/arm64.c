/* Instructions are decoded by their class. Capstone 4 knows no pointer authentication, and misreports which
 * registers many of them write. */
#include "samplers/target/instruction.h"

#include <string.h>

enum { BYTES = 4, WORD = 8, SCRATCH = 17, SP = 31 };

/* The breakpoint is the BRK of a uprobe. */
const struct architecture ARCHITECTURE = { "arm64", EM_AARCH64, { 0xa0, 0x00, 0x20, 0xd4 }, BYTES, BYTES };

/* The bits of an encoding that tell it from the others, and their values. */
struct encoding {
	uint32_t mask, value;
};

static const struct encoding ADDRESS = { 0x1f000000, 0x10000000 };      /* ADR and ADRP */
static const struct encoding PAGE_ADDRESS = { 0x9f000000, 0x90000000 }; /* ADRP */
static const struct encoding ARITHMETIC_IMMEDIATE = { 0x1c000000, 0x10000000 };
static const struct encoding ARITHMETIC_REGISTER = { 0x0e000000, 0x0a000000 };
static const struct encoding ARITHMETIC_VECTOR = { 0x0e000000, 0x0e000000 };
static const struct encoding ADJUST_STACK = { 0xbf8003ff, 0x910003ff }; /* ADD or SUB, of a number to SP */
static const struct encoding COPY = { 0xffe0ffe0, 0xaa0003e0 };         /* MOV */
static const struct encoding COMPARE_IMMEDIATE = { 0x3f80001f, 0x3100001f };
static const struct encoding TEST_IMMEDIATE = { 0x7f80001f, 0x7200001f };
static const struct encoding COMPARE_REGISTER = { 0x2e00001f, 0x2a00001f };

static const struct encoding HINT = { 0xfffff01f, 0xd503201f };
static const struct encoding READ_SYSTEM = { 0xfff00000, 0xd5300000 }; /* MRS */
static const struct encoding BREAK = { 0xffe0001f, 0xd4200000 };
static const struct encoding UNDEFINED = { 0xffff0000, 0 };
static const struct encoding SCALE_STACK = { 0xffa0f01f, 0x0420501f }; /* ADDVL and ADDPL, to SP */

static const struct encoding JUMP = { 0xfc000000, 0x14000000 };
static const struct encoding CALL = { 0xfc000000, 0x94000000 };
static const struct encoding BRANCH = { 0xff000010, 0x54000000 };
static const struct encoding BRANCH_ON_ZERO = { 0x7e000000, 0x34000000 };
static const struct encoding BRANCH_ON_BIT = { 0x7e000000, 0x36000000 };
static const struct encoding BY_REGISTER = { 0xfe000000, 0xd6000000 };
static const struct encoding CALL_REGISTER = { 0xfeff0000, 0xd63f0000 };
static const struct encoding RETURN = { 0xffff0000, 0xd65f0000 };

static const struct encoding PAIR = { 0x3a000000, 0x28000000 }; /* LDP and STP */
static const struct encoding AT_OFFSET = { 0x3b000000, 0x39000000 };
static const struct encoding AT_SMALL_OFFSET = { 0x3b200000, 0x38000000 };
static const struct encoding AT_INDEX = { 0x3b200c00, 0x38200800 };
static const struct encoding LOAD_WORD = { 0xffc00000, 0xf9400000 }; /* LDR */

static bool is(uint32_t word, struct encoding encoding)
{
	return (word & encoding.mask) == encoding.value;
}

static unsigned field(uint32_t word, unsigned lowest, unsigned bits)
{
	return word >> lowest & ((1U << bits) - 1);
}

static int64_t signed_field(uint32_t word, unsigned lowest, unsigned bits)
{
	return (int64_t)field(word, lowest, bits) - ((int64_t)field(word, lowest + bits - 1, 1) << bits);
}

static bool describe_flow(uint32_t word, uint64_t address, struct instruction *out)
{
	int64_t distance = 0;
	if (is(word, JUMP) || is(word, CALL)) {
		out->flow = is(word, JUMP) ? FLOW_JUMP : FLOW_CALL;
		distance = signed_field(word, 0, 26);
	} else if (is(word, BRANCH) || is(word, BRANCH_ON_ZERO) || is(word, BRANCH_ON_BIT)) {
		out->flow = FLOW_BRANCH;
		distance = signed_field(word, 5, is(word, BRANCH_ON_BIT) ? 14 : 19);
	} else if (is(word, BY_REGISTER) || is(word, BREAK) || is(word, UNDEFINED)) {
		out->flow = is(word, CALL_REGISTER) ? FLOW_CALL
		            : is(word, RETURN)      ? FLOW_RETURN
		                                    : FLOW_UNKNOWN;
		return true;
	} else {
		return false;
	}
	out->destination = address + (uint64_t)(distance * BYTES);
	out->probing = PROBING_EMULATED;
	return true;
}

static void describe_arithmetic(uint32_t word, struct instruction *out)
{
	unsigned result = field(word, 0, 5);
	out->probing = is(word, ADDRESS) ? PROBING_EMULATED : PROBING_STEPPED;
	out->written = result == SP ? 0 : 1U << result;
	out->copied = is(word, COPY) ? 1U << field(word, 16, 5) : 0;
	if (is(word, ADJUST_STACK)) {
		int64_t bytes = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
		out->pushed_bytes = field(word, 30, 1) ? bytes : -bytes;
	} else if (result == SP) { /* which in a comparison means no register */
		out->loses_stack = !is(word, COMPARE_IMMEDIATE) && !is(word, TEST_IMMEDIATE) &&
		                   !is(word, COMPARE_REGISTER);
	}
}

/* No form with a literal, which some kernels would load in their own address space, and no exclusive one,
 * which under a probe fails for ever. */
static void describe_transfer(uint32_t word, struct instruction *out)
{
	bool is_pair = is(word, PAIR), is_vector = field(word, 26, 1);
	unsigned size = field(word, 30, 2), base = field(word, 5, 5), indexing = 0;
	int64_t offset = 0;
	if (is_pair) {
		indexing = field(word, 23, 2);
		offset = signed_field(word, 15, 7) * (4 << (is_vector ? size : size / 2));
	} else if (is(word, AT_SMALL_OFFSET)) {
		indexing = field(word, 10, 2);
		offset = signed_field(word, 12, 9);
	} else if (is(word, AT_OFFSET)) {
		offset = (int64_t)field(word, 10, 12) << size;
	}
	bool moves_base = indexing & 1, moves_afterwards = indexing == 1;
	bool loads = !is_vector && field(word, 22, is_pair ? 1 : 2);
	bool restores = base == SP && !is(word, AT_INDEX) && size == (is_pair ? 2 : 3);
	out->probing = PROBING_STEPPED;
	out->written = moves_base && base != SP ? 1U << base : 0;
	out->pushed_bytes = moves_base && base == SP ? -offset : 0;
	out->loses_stack =
		out->pushed_bytes && is_pair && !is_vector && size == 1; /* STGP scales otherwise */
	for (unsigned i = 0; loads && i <= is_pair; i++) {
		unsigned number = field(word, 10 * i, 5);
		out->written |= 1U << number;
		if (restores && number != SP) {
			out->restored[out->restored_count].number = number;
			out->restored[out->restored_count++].from =
				(moves_afterwards ? 0 : offset) + (int64_t)i * WORD;
		}
	}
}

bool instruction_decode(const uint8_t *code, size_t length, uint64_t address, struct instruction *out)
{
	uint32_t word;
	if (length < BYTES)
		return false;
	memcpy(&word, code, BYTES);
	*out = (struct instruction){ .bytes = BYTES,
		                     .written = UINT32_MAX,
		                     .loses_stack = is(word, SCALE_STACK) };
	if (describe_flow(word, address, out))
		return true;
	/* A hint may be a landing pad, which must run in place, or sign a register's upper bits. */
	if (is(word, HINT))
		out->written = 1U << SCRATCH;
	else if (is(word, READ_SYSTEM))
		out->written = 1U << field(word, 0, 5);
	else if (is(word, ARITHMETIC_VECTOR)) /* a few of which put their result in a general register */
		out->written = 1U << field(word, 0, 5), out->probing = PROBING_STEPPED;
	else if (is(word, ARITHMETIC_IMMEDIATE) || is(word, ARITHMETIC_REGISTER))
		describe_arithmetic(word, out);
	else if (is(word, PAIR) || is(word, AT_OFFSET) || is(word, AT_SMALL_OFFSET) || is(word, AT_INDEX))
		describe_transfer(word, out);
	out->may_start_function = is(word, HINT) || out->pushed_bytes > 0;
	return true;
}

bool instruction_ends_with_call(const uint8_t *code)
{
	struct instruction last;
	return instruction_decode(code, BYTES, 0, &last) && last.flow == FLOW_CALL;
}

/* The address from which an ADRP and the LDR after it load. */
static uint64_t slot_loaded(const uint32_t words[2], uint64_t address)
{
	if (!is(words[0], PAGE_ADDRESS) || !is(words[1], LOAD_WORD) ||
	    field(words[0], 0, 5) != field(words[1], 5, 5))
		return 0;
	int64_t pages = signed_field(words[0], 5, 19) * 4 + field(words[0], 29, 2);
	return (((address >> 12) + (uint64_t)pages) << 12) + (uint64_t)field(words[1], 10, 12) * WORD;
}

uint64_t instruction_called_slot(const struct module *module, uint64_t return_address)
{
	uint32_t words[3];
	uint64_t address = return_address - sizeof words;
	if (module_read_code(module, address, words, sizeof words) < sizeof words)
		return 0;
	if (is(words[2], CALL_REGISTER))
		return field(words[2], 5, 5) == field(words[1], 0, 5) ? slot_loaded(words, address) : 0;
	address = return_address - BYTES + (uint64_t)(signed_field(words[2], 0, 26) * BYTES);
	if (!is(words[2], CALL) || module_read_code(module, address, words, sizeof words) < sizeof words)
		return 0;
	size_t pads = is(words[0], HINT);
	return slot_loaded(words + pads, address + pads * BYTES);
}

/* How many bits a signature takes depends on the kernel. Without the feature, XPACLRI does nothing. */
uint64_t instruction_address_mask(void)
{
	uint64_t mask = (UINT64_C(1) << 55) - 1;
	__asm__("mov x30, %0; hint #7; mov %0, x30" : "+r"(mask) : : "x30");
	return mask;
}
