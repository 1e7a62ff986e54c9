#include "samplers/methods/kernel/signatures.h"

#include "lib/base/text.h"

enum { FIRST_VARYING = 2, LAST_READ = 5 };

/* Of the type itself, or of what it points to. */
static const char *type_name(const struct btf *btf, __u32 id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	while (type && (btf_is_ptr(type) || btf_is_mod(type)))
		type = btf__type_by_id(btf, type->type);
	return type ? btf__name_by_offset(btf, type->name_off) : NULL;
}

static const struct btf_type *find(const struct btf *btf, const char *name, __u32 kind)
{
	int id = btf__find_by_name_kind(btf, name, kind);
	return id > 0 ? btf__type_by_id(btf, (__u32)id) : NULL;
}

/* The parameters have no names. Of two sizes, the first is what was asked for and the second the object's. */
static bool read_signature(const struct btf *btf, const char *name, struct kmem_signature *signature)
{
	const struct btf_type *type = find(btf, name, BTF_KIND_TYPEDEF);
	while (type && (btf_is_typedef(type) || btf_is_ptr(type)))
		type = btf__type_by_id(btf, type->type);
	/* The first parameter is the probe's own. */
	if (!type || !btf_is_func_proto(type) || btf_vlen(type) <= FIRST_VARYING + 1)
		return false;
	const struct btf_param *arguments = btf_params(type) + 1;
	const struct btf_type *object = btf__type_by_id(btf, arguments[1].type);
	*signature = (struct kmem_signature){ 0 };
	unsigned sizes = 0;
	for (__u32 i = FIRST_VARYING; i + 1 < btf_vlen(type) && i <= LAST_READ; i++) {
		const char *of = type_name(btf, arguments[i].type);
		if (text_equal(of, "size_t") && ++sizes == 2)
			signature->size = i;
		else if (text_equal(of, "kmem_cache"))
			signature->cache = i;
		else if (text_equal(of, "gfp_t"))
			signature->flags = i;
	}
	return object && btf_is_ptr(object) && signature->flags && (signature->size || signature->cache);
}

static bool read_offset(const struct btf *btf, const struct btf_type *type, const char *member, __u32 *offset)
{
	for (__u32 i = 0; type && i < btf_vlen(type); i++)
		if (text_equal(btf__name_by_offset(btf, btf_members(type)[i].name_off), member)) {
			*offset = btf_member_bit_offset(type, i) / 8;
			return true;
		}
	return false;
}

bool signatures_read(const struct btf *btf, struct kmem_layout *layout)
{
	const struct btf_type *cache = find(btf, "kmem_cache", BTF_KIND_STRUCT);
	return read_signature(btf, "btf_trace_kmalloc", &layout->kmalloc) &&
	       read_signature(btf, "btf_trace_kmem_cache_alloc", &layout->cache_alloc) &&
	       read_offset(btf, cache, "size", &layout->cache_size_offset) &&
	       read_offset(btf, cache, "name", &layout->cache_name_offset);
}
