/* Takes the place of the readers in a build without libcsv or libmagic. */
#include "lib/series/series.h"

#include <errno.h>

int series_file_read(const char *path, const struct series_options *options, struct series_file *file,
                     struct error *err)
{
	*file = (struct series_file){ 0 };
	return error_set(err, -ENOTSUP,
	                 "memfloor was built without libcsv or libmagic, so it cannot read tables");
}
