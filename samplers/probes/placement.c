/* A probe in the middle of an instruction would crash the target, so this decodes a short list of common
 * instructions exactly and stops at any other. */
#include "samplers/probes/placement.h"

#include "samplers/stacks/registers.h"

#include <string.h>

enum { REX_B = 1, REX_R = 4, REX_W = 8, MAX_INSTRUCTION_BYTES = 15 };

enum writes { WRITES_NOTHING, WRITES_REG, WRITES_RM, WRITES_MEMORY_ONLY, UNKNOWN };

struct prefixes {
	uint8_t rex;
	bool word_sized, repeat;
};

struct form {
	enum writes writes;
	int immediate_bytes;
};

struct instruction {
	size_t length;
	uint8_t written, copied_from; /* registers, or NO_REGISTER */
};

static uint8_t register_number(unsigned field, bool extended)
{
	static const uint8_t low[8] = { REG_AX, REG_CX, REG_DX, REG_BX, REG_SP, REG_BP, REG_SI, REG_DI };
	return extended ? 8 + (field & 7) : low[field & 7];
}

static bool is_emulated(const uint8_t *code)
{
	bool push = (code[0] & 0xf8) == 0x50 || (code[0] == 0x41 && (code[1] & 0xf8) == 0x50);
	bool branch = (code[0] & 0xf0) == 0x70 || (code[0] == 0x0f && (code[1] & 0xf0) == 0x80);
	return push || branch || code[0] == 0xe8 || code[0] == 0xe9 || code[0] == 0xeb;
}

/* Kernels refuse a lock prefix, and some mistake a vector instruction for a branch. */
static bool can_be_stepped(const uint8_t *code)
{
	return code[0] != 0xc4 && code[0] != 0xc5 && code[0] != 0x62 && code[0] != 0xf0 && code[0] != 0xcc;
}

/* `extension` is the reg field, which for some opcodes chooses the operation. */
static struct form one_byte_form(uint8_t opcode, unsigned extension, struct prefixes prefixes)
{
	int full = prefixes.word_sized && !(prefixes.rex & REX_W) ? 2 : 4;
	bool compares = extension == 7;
	if (prefixes.repeat)
		return (struct form){ UNKNOWN };
	if ((opcode & 0xfc) == 0x38) /* cmp */
		return (struct form){ WRITES_NOTHING };
	if ((opcode & 0xc5) == 0x01) /* add, or, adc, sbb, and, sub, xor */
		return (struct form){ opcode & 2 ? WRITES_REG : WRITES_RM };
	switch (opcode) {
	case 0x84: /* test */
	case 0x85:
		return (struct form){ WRITES_NOTHING };
	case 0x63: /* movsxd, mov, lea */
	case 0x8b:
	case 0x8d:
		return (struct form){ WRITES_REG };
	case 0x89: /* mov, shift by one */
	case 0xd1:
		return (struct form){ WRITES_RM };
	case 0x80: /* arithmetic with a constant */
		return (struct form){ compares ? WRITES_NOTHING : WRITES_MEMORY_ONLY, 1 };
	case 0x81:
	case 0x83:
		return (struct form){ compares ? WRITES_NOTHING : WRITES_RM, opcode == 0x81 ? full : 1 };
	case 0xc1: /* shift */
		return (struct form){ WRITES_RM, 1 };
	case 0xc6: /* mov of a constant */
		return (struct form){ extension == 0 ? WRITES_MEMORY_ONLY : UNKNOWN, 1 };
	case 0xc7:
		return (struct form){ extension == 0 ? WRITES_RM : UNKNOWN, full };
	case 0xf6: /* test of a constant */
	case 0xf7:
		return (struct form){ extension == 0 ? WRITES_NOTHING : UNKNOWN, opcode == 0xf7 ? full : 1 };
	default:
		return (struct form){ UNKNOWN };
	}
}

static struct form two_byte_form(uint8_t opcode)
{
	static const uint8_t nop_and_sse[] = { 0x1f, 0x10, 0x11, 0x28, 0x29, 0x57,
		                               0x6c, 0x6e, 0x6f, 0x7f, 0xd6, 0xef };
	if (opcode == 0xb6 || opcode == 0xb7) /* movzx */
		return (struct form){ WRITES_REG };
	return (struct form){ memchr(nop_and_sse, opcode, sizeof nop_and_sse) ? WRITES_NOTHING : UNKNOWN };
}

/* The ModRM byte with its index byte and displacement. */
static size_t operand_bytes(const uint8_t *modrm)
{
	unsigned mode = modrm[0] >> 6, base = modrm[0] & 7;
	if (mode == 3)
		return 1;
	size_t length = base == 4 ? 2 : 1;
	base = base == 4 ? modrm[1] & 7 : base;
	return length + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static const uint8_t *skip_prefixes(const uint8_t *code, struct prefixes *out)
{
	code += *code == 0x64; /* %fs: */
	out->word_sized = *code == 0x66;
	out->repeat = *code == 0xf2 || *code == 0xf3;
	code += out->word_sized || out->repeat;
	out->rex = (*code & 0xf0) == 0x40 ? *code++ : 0;
	return code;
}

static bool decode(const uint8_t *code, struct instruction *out)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	struct prefixes prefixes;
	*out = (struct instruction){ sizeof endbr64, NO_REGISTER, NO_REGISTER };
	if (memcmp(code, endbr64, sizeof endbr64) == 0)
		return true;
	const uint8_t *opcode = skip_prefixes(code, &prefixes);
	if ((*opcode & 0xf8) == 0xb8 && !prefixes.word_sized && !prefixes.repeat) { /* mov of a constant */
		out->written = register_number(*opcode, prefixes.rex & REX_B);
		out->length = (size_t)(opcode - code) + (prefixes.rex & REX_W ? 9 : 5);
		return true;
	}
	const uint8_t *modrm = opcode + (*opcode == 0x0f ? 2 : 1);
	struct form form = *opcode == 0x0f ? two_byte_form(opcode[1])
	                                   : one_byte_form(*opcode, *modrm >> 3 & 7, prefixes);
	uint8_t reg = register_number(*modrm >> 3, prefixes.rex & REX_R);
	uint8_t rm = *modrm >> 6 == 3 ? register_number(*modrm, prefixes.rex & REX_B) : NO_REGISTER;
	out->length = (size_t)(modrm - code) + operand_bytes(modrm) + (size_t)form.immediate_bytes;
	out->written = form.writes == WRITES_REG ? reg : form.writes == WRITES_RM ? rm : NO_REGISTER;
	if (prefixes.rex & REX_W && (*opcode == 0x89 || *opcode == 0x8b))
		out->copied_from = *opcode == 0x89 ? reg : rm;
	return form.writes != UNKNOWN && !(form.writes == WRITES_MEMORY_ONLY && rm != NO_REGISTER);
}

/* `holders` has a bit for each register that holds a value. */
static unsigned follow(unsigned holders, const struct instruction *instruction)
{
	if (instruction->written == NO_REGISTER)
		return holders;
	bool copy = instruction->copied_from != NO_REGISTER && holders >> instruction->copied_from & 1;
	return copy ? holders | 1U << instruction->written : holders & ~(1U << instruction->written);
}

bool placement_choose(const uint8_t *code, size_t length, const uint8_t registers[2], struct placement *out)
{
	unsigned holders[2] = { 1U << registers[0], 1U << registers[1] };
	struct instruction instruction;
	if (length < MAX_INSTRUCTION_BYTES)
		return false;
	for (size_t at = 0; at + MAX_INSTRUCTION_BYTES <= length && holders[0] && holders[1];
	     at += instruction.length) {
		if (is_emulated(code + at)) {
			*out = (struct placement){ at,
				                   { __builtin_ctz(holders[0]), __builtin_ctz(holders[1]) } };
			return true;
		}
		if (!decode(code + at, &instruction) || instruction.written == REG_SP)
			break;
		holders[0] = follow(holders[0], &instruction);
		holders[1] = follow(holders[1], &instruction);
	}
	*out = (struct placement){ 0, { registers[0], registers[1] }, .stepped = true };
	return can_be_stepped(code);
}
