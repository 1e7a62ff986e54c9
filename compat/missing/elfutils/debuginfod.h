/* The library is opened at run time, so a build needs only these declarations. */
#pragma once

typedef struct debuginfod_client debuginfod_client;

debuginfod_client *debuginfod_begin(void);
int debuginfod_find_debuginfo(debuginfod_client *client, const unsigned char *build_id, int length,
                              char **path);
