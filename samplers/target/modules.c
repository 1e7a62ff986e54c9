#include "samplers/target/modules.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

char *module_build_id(Dwfl_Module *module)
{
	const unsigned char *bytes;
	GElf_Addr address;
	struct buffer text = { 0 };
	int length = dwfl_module_build_id(module, &bytes, &address);
	for (int i = 0; i < length; i++)
		buffer_printf(&text, "%02x", bytes[i]);
	return text.data;
}

/* The target names its debug files: its links stay within the root, and no pipe or device is opened. */
static int open_regular(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	struct stat file;
	SCOPED_FD handle = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
	if (handle < 0 || fstat(handle, &file) < 0 || !S_ISREG(file.st_mode))
		return -1;
	return file_open_located(handle);
}

static bool has_same_build_id(Dwfl_Module *module, int fd)
{
	const unsigned char *wanted;
	const void *found;
	GElf_Addr address;
	int length = dwfl_module_build_id(module, &wanted, &address);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	bool same = length > 0 && elf && dwelf_elf_gnu_build_id(elf, &found) == length &&
	            memcmp(wanted, found, (size_t)length) == 0;
	elf_end(elf);
	return same;
}

/* Looks in the usual places, first in the target's root and then in ours. libdw's own search knows only
 * ours, and would ask any server in the environment, without limits. */
static int find_debug_file(Dwfl_Module *module, const struct modules *modules, const char *name,
                           const char *link)
{
	SCOPED char *id = module_build_id(module);
	if (!id || strlen(id) < 4)
		return -1;
	int directory = (int)(path_base(name) - name);
	link = link ? link : "";
	char *places[] = {
		xasprintf("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2),
		xasprintf("%.*s%s", directory, name, link),
		xasprintf("%.*s.debug/%s", directory, name, link),
		xasprintf("/usr/lib/debug%.*s%s", directory, name, link),
	};
	SCOPED_FD our_root = directory_open(AT_FDCWD, "/");
	int roots[] = { modules->root_fd, our_root }, fd = -1;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		for (size_t root = 0; fd < 0 && root < ARRAY_SIZE(roots); root++) {
			fd = open_regular(roots[root], places[i]);
			if (fd >= 0 && !has_same_build_id(module, fd))
				fd_release(&fd);
		}
		free(places[i]);
	}
	return fd;
}

static int download_debug_file(Dwfl_Module *module, const struct modules *modules)
{
	const unsigned char *id;
	GElf_Addr address;
	int length = dwfl_module_build_id(module, &id, &address);
	int fd = debuginfod_fetch(modules->debuginfod, id, length);
	if (fd >= 0 && !has_same_build_id(module, fd))
		fd_release(&fd);
	return fd;
}

/* The file that dwz shares between debug files. libdw finds an installed one itself. */
static int download_shared_file(Dwfl_Module *module, const struct modules *modules)
{
	const char *path;
	const void *id;
	Dwarf_Addr bias;
	Dwarf *dwarf = modules->debuginfod ? dwfl_module_getdwarf(module, &bias) : NULL;
	ssize_t length = dwarf ? dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id) : 0;
	return length > 0 && access(path, F_OK) != 0 ? debuginfod_fetch(modules->debuginfod, id, (int)length)
	                                             : -1;
}

static int find_debuginfo(Dwfl_Module *module, void **userdata, const char *name, Dwarf_Addr base,
                          const char *path, const char *link, GElf_Word link_crc, char **found_path)
{
	Dwarf_Addr debug_bias;
	dwfl_module_info(module, NULL, NULL, NULL, &debug_bias, NULL, NULL, NULL);
	/* Once a module has its debug information, libdw calls again only for the shared file. */
	if (debug_bias != (Dwarf_Addr)-1)
		return download_shared_file(module, *userdata);
	int fd = find_debug_file(module, *userdata, name, link);
	return fd >= 0 ? fd : download_debug_file(module, *userdata);
}

void modules_open(struct modules *modules, const struct target_process *target)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_debuginfo };
	*modules = (struct modules){ .dwfl = allocated(dwfl_begin(&callbacks)),
		                     .root_fd = directory_open(target->thread_fd, "root"),
		                     .debuginfod = debuginfod_open() };
}

static void add_module(struct modules *modules, const struct target_process *target,
                       const struct mapping *first)
{
	int fd = target_open_mapped(target, first);
	if (fd < 0)
		return;
	Dwfl_Module *reported =
		dwfl_report_elf(modules->dwfl, first->path, first->path, fd, first->start, false);
	if (!reported) {
		close(fd);
		return;
	}
	void **userdata;
	Dwarf_Addr end;
	dwfl_module_info(reported, &userdata, NULL, &end, NULL, NULL, NULL, NULL);
	*userdata = modules;
	*ARRAY_PUSH(modules) = (struct module){
		xstrdup(first->path), target_open_mapped(target, first), first->start, reported, end,
		first->inode
	};
}

static bool is_known(const struct modules *modules, uint64_t start)
{
	for (size_t i = 0; i < modules->count; i++)
		if (modules->items[i].start == start)
			return true;
	return false;
}

/* The same file at another address counts too. */
static void mark_replaced(struct modules *modules, const struct mapping *first, uint64_t code_end)
{
	for (struct module *module = modules->items; module != modules->items + modules->count; module++)
		module->is_replaced |= (first->inode != module->inode || first->start != module->start) &&
		                       first->start < module->end && module->start < code_end;
}

void modules_update(struct modules *modules, const struct target_process *target,
                    const struct target_layout *layout)
{
	const struct mapping *first = NULL;
	dwfl_report_begin_add(modules->dwfl);
	for (size_t i = 0; i < layout->count; i++) {
		const struct mapping *mapping = &layout->items[i];
		if (!mapping->inode || mapping->shared)
			continue;
		/* Some linkers put several segments in the first page of a small file. */
		if (mapping->offset == 0 &&
		    !(first && first->inode == mapping->inode && mapping[-1].end == mapping->start))
			first = mapping;
		if (!mapping->executable || !first || first->inode != mapping->inode)
			continue;
		mark_replaced(modules, first, mapping->end);
		if (!is_known(modules, first->start))
			add_module(modules, target, first);
	}
	dwfl_report_end(modules->dwfl, NULL, NULL);
}

void modules_close(struct modules *modules)
{
	for (size_t i = 0; i < modules->count; i++) {
		free(modules->items[i].path);
		fd_release(&modules->items[i].fd);
	}
	free(modules->items);
	dwfl_end(modules->dwfl);
	fd_release(&modules->root_fd);
	debuginfod_close(modules->debuginfod);
}

const struct module *modules_find(const struct modules *modules, uint64_t address)
{
	for (const struct module *module = modules->items; module != modules->items + modules->count;
	     module++)
		if (address >= module->start && address < module->end)
			return module->is_replaced ? NULL : module;
	return NULL;
}

Elf *module_elf(const struct module *module)
{
	GElf_Addr bias;
	return dwfl_module_getelf(module->dwfl, &bias);
}

int64_t module_code_offset(const struct module *module, uint64_t address)
{
	GElf_Addr bias;
	GElf_Phdr segment;
	Elf *elf = dwfl_module_getelf(module->dwfl, &bias);
	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    address - bias - segment.p_vaddr < segment.p_filesz)
			return (int64_t)(address - bias - segment.p_vaddr + segment.p_offset);
	return -1;
}

size_t module_read_code(const struct module *module, uint64_t address, void *out, size_t length)
{
	int64_t offset = module_code_offset(module, address);
	ssize_t read = offset < 0 ? -1 : pread(module->fd, out, length, offset);
	return read < 0 ? 0 : (size_t)read;
}

const struct module *modules_find_path(const struct modules *modules, const char *path)
{
	for (size_t i = 0; i < modules->count; i++)
		if (text_equal(modules->items[i].path, path))
			return &modules->items[i];
	return NULL;
}

bool module_has_sections_of(const struct module *module, enum runtime runtime)
{
	const struct runtime_marks *marks = &runtime_marks[runtime];
	size_t names;
	GElf_Shdr header;
	Elf *elf = module_elf(module);
	if (!marks->sections[0] || !elf || elf_getshdrstrndx(elf, &names) != 0)
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name =
			gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
		for (size_t i = 0; name && i < ARRAY_SIZE(marks->sections) && marks->sections[i]; i++)
			if (fnmatch(marks->sections[i], name, 0) == 0)
				return true;
	}
	return false;
}

void module_visit_symbols(const struct module *module, unsigned table, symbol_visitor *visit, void *context)
{
	GElf_Addr bias;
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf *elf = dwfl_module_getelf(module->dwfl, &bias);
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == table
		                         ? elf_getdata(section, NULL)
		                         : NULL;
		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
			const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
			if (name)
				visit(context, &symbol, name,
				      symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value + bias);
		}
	}
}

struct wanted_symbols {
	struct wanted_symbol *items;
	size_t count;
};

static void match_symbol(void *context, const GElf_Sym *symbol, const char *name, uint64_t address)
{
	const struct wanted_symbols *all = context;
	for (struct wanted_symbol *wanted = all->items; wanted < all->items + all->count; wanted++)
		if (wanted->name && name[0] == wanted->name[0] && strcmp(name, wanted->name) == 0)
			*wanted = (struct wanted_symbol){ wanted->name, address, .is_imported = !address };
}

void module_find_symbols(const struct module *module, unsigned table, struct wanted_symbol *wanted,
                         size_t count)
{
	module_visit_symbols(module, table, match_symbol, &(struct wanted_symbols){ wanted, count });
}
