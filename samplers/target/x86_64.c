#include "samplers/target/instruction.h"

#include "lib/base/alloc.h"
#include "samplers/target/registers.h"

#include <string.h>

enum { CALL_BYTES = 7, DISTANCE_BYTES = 4, WORD = 8 };

const struct architecture ARCHITECTURE = { "x86-64", EM_X86_64, { 0xcc }, 1, CALL_BYTES };

#ifdef HAVE_CAPSTONE

#include <capstone/capstone.h>

/* The parts of each register, widest first, in the order of registers.h. */
static const x86_reg PARTS[REG_IP][5] = {
	{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
	{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
	{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
	{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
	{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
	{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
	{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
	{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	{ X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B },
	{ X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B },
	{ X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B },
	{ X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B },
	{ X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B },
	{ X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B },
	{ X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B },
	{ X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B },
};

/* Only these are stepped. Some kernels mistake a vector instruction for a branch, and others are refused. */
static const x86_insn STEPPABLE[] = {
	X86_INS_MOV, X86_INS_MOVABS, X86_INS_MOVZX, X86_INS_MOVSXD, X86_INS_LEA,
	X86_INS_ADD, X86_INS_SUB,    X86_INS_AND,   X86_INS_OR,     X86_INS_XOR,
	X86_INS_CMP, X86_INS_TEST,   X86_INS_POP,   X86_INS_LEAVE,  X86_INS_RET
};

static uint32_t bit_of(x86_reg part)
{
	for (size_t number = 0; number < ARRAY_SIZE(PARTS); number++)
		for (size_t i = 0; i < ARRAY_SIZE(PARTS[0]) && PARTS[number][i]; i++)
			if (PARTS[number][i] == part)
				return 1U << number;
	return 0;
}

static enum probing probing_of(const cs_insn *decoded)
{
	const uint8_t *code = decoded->bytes, *prefix = decoded->detail->x86.prefix;
	bool pushes = (code[0] & 0xf8) == 0x50 || (code[0] == 0x41 && (code[1] & 0xf8) == 0x50);
	bool branches = (code[0] & 0xf0) == 0x70 || (code[0] == 0x0f && (code[1] & 0xf0) == 0x80);
	if (pushes || branches || code[0] == 0xe8 || code[0] == 0xe9 || code[0] == 0xeb)
		return PROBING_EMULATED;
	bool is_plain = prefix[0] != X86_PREFIX_LOCK && (!prefix[1] || prefix[1] == X86_PREFIX_FS);
	for (size_t i = 0; is_plain && i < ARRAY_SIZE(STEPPABLE); i++)
		if (decoded->id == STEPPABLE[i])
			return PROBING_STEPPED;
	return PROBING_UNSAFE;
}

static enum flow flow_of(csh decoder, const cs_insn *decoded)
{
	bool is_direct = decoded->detail->x86.operands[0].type == X86_OP_IMM;
	if (cs_insn_group(decoder, decoded, CS_GRP_CALL))
		return FLOW_CALL;
	if (decoded->id == X86_INS_RET)
		return FLOW_RETURN;
	if (cs_insn_group(decoder, decoded, CS_GRP_JUMP) ||
	    cs_insn_group(decoder, decoded, CS_GRP_BRANCH_RELATIVE))
		return !is_direct ? FLOW_UNKNOWN : decoded->id == X86_INS_JMP ? FLOW_JUMP : FLOW_BRANCH;
	bool leaves =
		cs_insn_group(decoder, decoded, CS_GRP_RET) || cs_insn_group(decoder, decoded, CS_GRP_IRET);
	return leaves || decoded->id == X86_INS_INT3 || decoded->id == X86_INS_UD2 ||
	                       decoded->id == X86_INS_HLT
	               ? FLOW_UNKNOWN
	               : FLOW_NEXT;
}

static void describe_stack(const cs_insn *decoded, struct instruction *out)
{
	const cs_x86_op *operands = decoded->detail->x86.operands;
	uint32_t first = operands[0].type == X86_OP_REG ? bit_of(operands[0].reg) : 0;
	bool adds = decoded->id == X86_INS_ADD, is_wide = !decoded->detail->x86.prefix[2];
	if (decoded->id == X86_INS_PUSH && is_wide) {
		out->pushed_bytes = WORD;
	} else if (decoded->id == X86_INS_POP && is_wide && first != 1U << REG_SP) {
		out->pushed_bytes = -WORD;
		if (first)
			out->restored[out->restored_count++].number = (unsigned)__builtin_ctz(first);
	} else if ((adds || decoded->id == X86_INS_SUB) && operands[1].type == X86_OP_IMM) {
		out->pushed_bytes = adds ? -operands[1].imm : operands[1].imm;
	} else {
		out->loses_stack = true;
	}
}

static void describe_registers(csh decoder, const cs_insn *decoded, struct instruction *out)
{
	const cs_x86_op *operands = decoded->detail->x86.operands;
	cs_regs read, written;
	uint8_t read_count, count = 0;
	bool is_known = cs_regs_access(decoder, decoded, read, &read_count, written, &count) == CS_ERR_OK;
	/* Capstone 4 takes some forms of test for a write. */
	for (int i = 0; decoded->id != X86_INS_TEST && i < count; i++)
		out->written |= bit_of(written[i]);
	if (decoded->id == X86_INS_MOV && operands[1].type == X86_OP_REG && operands[1].size == WORD)
		out->copied = bit_of(operands[1].reg);
	if (out->flow == FLOW_NEXT && out->written >> REG_SP & 1)
		describe_stack(decoded, out);
	if (!is_known || cs_insn_group(decoder, decoded, CS_GRP_INT))
		out->written = UINT32_MAX;
}

bool instruction_decode(const uint8_t *code, size_t length, uint64_t address, struct instruction *out)
{
	static csh decoder;
	static cs_insn *decoded;
	if (!decoded) {
		if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
			return false;
		cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
		decoded = allocated(cs_malloc(decoder));
	}
	if (!cs_disasm_iter(decoder, &code, &length, &address, decoded))
		return false;
	*out = (struct instruction){
		.bytes = decoded->size,
		.flow = flow_of(decoder, decoded),
		.destination = (uint64_t)decoded->detail->x86.operands[0].imm,
		.probing = probing_of(decoded),
		.may_start_function = decoded->id == X86_INS_NOP || decoded->id == X86_INS_PUSH,
	};
	describe_registers(decoder, decoded, out);
	return true;
}

#else

bool instruction_decode(const uint8_t *code, size_t length, uint64_t address, struct instruction *out)
{
	return false;
}

#endif

/* A direct one, or one through a register or memory. */
bool instruction_ends_with_call(const uint8_t *code)
{
	for (size_t i = 0; i + 1 < CALL_BYTES; i++)
		if (code[i] == 0xff && (code[i + 1] >> 3 & 7) == 2)
			return true;
	return code[CALL_BYTES - 1 - DISTANCE_BYTES] == 0xe8;
}

/* Each of these is followed by a distance of 32 bits. */
static const char CALL[] = "\xe8", CALL_THROUGH_SLOT[] = "\xff\x15";
static const char *const PLT_ENTRIES[] = { "\xff\x25", "\xf3\x0f\x1e\xfa\xff\x25",
	                                   "\xf3\x0f\x1e\xfa\xf2\xff\x25", NULL };

/* Where the distance leads, if the code at the address starts so. Else 0. */
static uint64_t destination(const struct module *module, uint64_t address, const char *start)
{
	char code[16];
	int32_t distance;
	size_t length = strlen(start);
	if (module_read_code(module, address, code, sizeof code) < length + DISTANCE_BYTES ||
	    memcmp(code, start, length) != 0)
		return 0;
	memcpy(&distance, code + length, sizeof distance);
	return address + length + DISTANCE_BYTES + (uint64_t)distance;
}

uint64_t instruction_called_slot(const struct module *module, uint64_t return_address)
{
	uint64_t distance_at = return_address - DISTANCE_BYTES;
	uint64_t slot = destination(module, distance_at - strlen(CALL_THROUGH_SLOT), CALL_THROUGH_SLOT);
	uint64_t entry = destination(module, distance_at - strlen(CALL), CALL);
	for (const char *const *start = PLT_ENTRIES; entry && !slot && *start; start++)
		slot = destination(module, entry, *start);
	return slot;
}

uint64_t instruction_address_mask(void)
{
	return UINT64_MAX;
}
