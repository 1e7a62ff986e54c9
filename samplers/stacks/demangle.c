/* libiberty declares allocation wrappers with the names of ours, so its header is kept to this file. */
#include "samplers/stacks/demangle.h"

#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

char *demangle_function(const char *symbol)
{
	/* Rust's older symbols are valid C++ too, with a hash as their last part. */
	char *name = rust_demangle(symbol, DMGL_NO_OPTS);
	return name ? name : cplus_demangle_v3(symbol, DMGL_NO_OPTS);
}

char *demangle_type(const char *name)
{
	return cplus_demangle_v3(name, DMGL_TYPES);
}
