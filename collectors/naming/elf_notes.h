/* Only memfloor-build-id links this: it parses untrusted files. */
#pragma once

/* The GNU build id in hex, or else the last part of Go's, for the caller to free. NULL if there is none. */
char *elf_build_id(int fd);
