#include "samplers/target/imports.h"

#include "samplers/target/instruction.h"

static const char *symbol_name(Elf *elf, size_t table_index, size_t index)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Scn *table = elf_getscn(elf, table_index);
	if (!index || !gelf_getshdr(table, &header) ||
	    !gelf_getsym(elf_getdata(table, NULL), (int)index, &symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

const char *import_called_before(const struct module *module, uint64_t return_address)
{
	GElf_Addr bias;
	GElf_Shdr header;
	GElf_Rela relocation;
	uint64_t slot = instruction_called_slot(module, return_address);
	Elf *elf = dwfl_module_getelf(module->dwfl, &bias);
	for (Elf_Scn *section = NULL; slot && elf && (section = elf_nextscn(elf, section));) {
		bool relocates = gelf_getshdr(section, &header) && header.sh_type == SHT_RELA;
		Elf_Data *data = relocates ? elf_getdata(section, NULL) : NULL;
		for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
			if (relocation.r_offset + bias == slot)
				return symbol_name(elf, header.sh_link, GELF_R_SYM(relocation.r_info));
	}
	return NULL;
}
