/* C++ types as a program spells them, without the control blocks of std::shared_ptr. */
#pragma once

#include <stdbool.h>

/* How type_label starts for an object that a std::shared_ptr owns. */
#define SHARED_LABEL "shared "

bool type_is_control_block(const char *type);
/* The caller frees these two. */
char *type_plain_name(const char *type);
/* As in "`app::Order`" or "shared `app::Order`". */
char *type_label(const char *type);
