/* Which imported function a call in a module goes to. */
#pragma once

#include "samplers/target/modules.h"

/* Of the call that ends at that address. NULL unless it goes through the PLT or the GOT. The name
 * lives as long as the module. */
const char *import_called_before(const struct module *module, uint64_t return_address);
