#include "samplers/heaps/go/dwarf.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <dwarf.h>
#include <string.h>

enum { AT_GO_KIND = 0x2900, AT_GO_ELEMENT = 0x2902, AT_GO_RUNTIME_TYPE = 0x2904 };
/* libdw unpacks it all, to about three times this, at each look. */
enum { MAX_PACKED_BYTES = 48 << 20, MAX_LOCALS = 4096 };

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;
	if (dwarf_attr(die, name, &attribute) && dwarf_formudata(&attribute, &number) < 0)
		dwarf_formaddr(&attribute, &number);
	return number;
}

static uint64_t type_key_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die type;
	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), &type)
	               ? GO_OF_DWARF | dwarf_dieoffset(&type)
	               : 0;
}

static uint64_t packed_bytes(Elf *elf)
{
	uint64_t bytes = 0;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
		    !(header.sh_flags & SHF_ALLOC))
			bytes += header.sh_size;
	return bytes;
}

static void index_entry(struct go_dwarf *dwarf, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr address;
	Dwarf_Block block;
	uint32_t offset = (uint32_t)dwarf_dieoffset(die);
	if (dwarf_tag(die) == DW_TAG_subprogram && dwarf_lowpc(die, &address) == 0)
		*hash_table_at(&dwarf->functions, address + dwarf->bias) = offset;
	if (dwarf_tag(die) != DW_TAG_variable ||
	    dwarf_formblock(dwarf_attr(die, DW_AT_location, &attribute), &block) < 0 ||
	    block.length != 1 + sizeof address || block.data[0] != DW_OP_addr)
		return;
	memcpy(&address, block.data + 1, sizeof address);
	*hash_table_at(&dwarf->globals, address + dwarf->bias) = offset;
}

void go_dwarf_open(struct go_dwarf *dwarf, const struct go_image *image)
{
	Dwarf_Addr bias = 0;
	Dwarf_Die unit, die;
	*dwarf = (struct go_dwarf){ 0 };
	if ((dwarf->is_too_large = packed_bytes(module_elf(&image->module)) > MAX_PACKED_BYTES))
		return;
	dwarf->dwarf = dwfl_module_getdwarf(image->module.dwfl, &bias);
	dwarf->bias = bias;
	for (Dwarf_CU *cu = NULL;
	     dwarf->dwarf && dwarf_get_units(dwarf->dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;) {
		/* The runtime's own variables are never followed. */
		if (dwarf_srclang(&unit) != DW_LANG_Go || text_equal(dwarf_diename(&unit), "runtime"))
			continue;
		for (int code = dwarf_child(&unit, &die); code == 0; code = dwarf_siblingof(&die, &die))
			index_entry(dwarf, &die);
	}
}

static bool find_entry(const struct go_dwarf *dwarf, const struct hash_table *table, uint64_t address,
                       Dwarf_Die *die)
{
	uint32_t offset = hash_table_get(table, address);
	return offset != NO_INDEX && dwarf_offdie(dwarf->dwarf, offset, die);
}

uint64_t go_dwarf_global(const struct go_dwarf *dwarf, uint64_t address)
{
	Dwarf_Die die;
	return find_entry(dwarf, &dwarf->globals, address, &die) ? type_key_of(&die, DW_AT_type) : 0;
}

struct scope {
	uint64_t address, frame_end;
	go_local_visitor *visit;
	void *context;
	unsigned entries;
};

/* The compiler takes a small value apart, and may keep its words anywhere. */
static bool locate_local(const struct scope *scope, Dwarf_Die *die, struct go_local *local)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *steps;
	size_t count;
	uint64_t offset = 0, address = 0;
	if (dwarf_getlocation_addr(dwarf_attr(die, DW_AT_location, &attribute), scope->address, &steps,
	                           &count, 1) != 1)
		return false;
	local->is_whole = true;
	for (size_t i = 0; i < count; i++) {
		if (steps[i].atom != DW_OP_piece)
			address = steps[i].atom == DW_OP_fbreg            ? scope->frame_end + steps[i].number
			          : steps[i].atom == DW_OP_call_frame_cfa ? scope->frame_end
			                                                  : 0;
		if (steps[i].atom != DW_OP_piece && i + 1 < count)
			continue;
		if (offset % GO_WORD == 0 && offset / GO_WORD < GO_MAX_PIECES)
			local->pieces[offset / GO_WORD] = address;
		local->is_whole &= address == local->pieces[0] + offset;
		offset += steps[i].number;
		address = 0;
	}
	return local->pieces[0];
}

static void visit_scope(struct scope *scope, Dwarf_Die *parent, const char *function, unsigned depth)
{
	Dwarf_Die die;
	for (int code = dwarf_child(parent, &die); code == 0 && scope->entries++ < MAX_LOCALS;
	     code = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		struct go_local local = { dwarf_diename(&die), function, dwarf_dieoffset(&die),
			                  type_key_of(&die, DW_AT_type) };
		if (tag == DW_TAG_lexical_block && depth < GO_MAX_DEPTH)
			visit_scope(scope, &die, function, depth + 1);
		else if (tag == DW_TAG_inlined_subroutine && depth < GO_MAX_DEPTH &&
		         dwarf_haspc(&die, scope->address) > 0)
			visit_scope(scope, &die, local.name, depth + 1);
		else if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) && local.name &&
		         function && *local.name != '~' && *local.name != '.' &&
		         locate_local(scope, &die, &local))
			scope->visit(scope->context, &local);
	}
}

void go_dwarf_locals(const struct go_dwarf *dwarf, uint64_t entry, uint64_t return_address,
                     uint64_t frame_end, go_local_visitor *visit, void *context)
{
	Dwarf_Die die;
	if (find_entry(dwarf, &dwarf->functions, entry, &die))
		visit_scope(&(struct scope){ return_address - 1 - dwarf->bias, frame_end, visit, context },
		            &die, dwarf_diename(&die), 0);
}

void go_dwarf_close(struct go_dwarf *dwarf)
{
	hash_table_free(&dwarf->globals);
	hash_table_free(&dwarf->functions);
}

static bool entry_of(const struct go_dwarf *dwarf, uint64_t key, Dwarf_Die *die)
{
	return dwarf->dwarf && dwarf_offdie(dwarf->dwarf, key & ~GO_OF_DWARF, die);
}

bool go_dwarf_type(const struct go_dwarf *dwarf, uint64_t key, struct go_dwarf_type *out)
{
	Dwarf_Die die, inner;
	if (!entry_of(dwarf, key, &die))
		return false;
	uint64_t kind = number_of(&die, AT_GO_KIND),
		 element = type_key_of(&die, kind == GO_SLICE ? AT_GO_ELEMENT : DW_AT_type);
	if (dwarf_tag(&die) == DW_TAG_pointer_type)
		kind = element ? GO_POINTER : GO_UNSAFE_POINTER;
	*out = (struct go_dwarf_type){ text_or(dwarf_diename(&die), "unnamed type"),
		                       kind,
		                       dwarf_bytesize(&die),
		                       element,
		                       number_of(&die, AT_GO_RUNTIME_TYPE),
		                       kind == GO_INTERFACE && entry_of(dwarf, element, &inner) &&
		                               text_equal(dwarf_diename(&inner), "runtime.iface") };
	return true;
}

void go_dwarf_fields(const struct go_dwarf *dwarf, uint64_t key, go_field_visitor *visit, void *context)
{
	Dwarf_Die die;
	int code = entry_of(dwarf, key, &die) ? dwarf_child(&die, &die) : -1;
	for (size_t i = 0; code == 0 && i < GO_MAX_FIELDS; i++, code = dwarf_siblingof(&die, &die))
		visit(context, text_or(dwarf_diename(&die), "_"), number_of(&die, DW_AT_data_member_location),
		      type_key_of(&die, DW_AT_type));
}
