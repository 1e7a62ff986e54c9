/* What a page shows below its headline: a chart and wrapped text, which scroll together. */
#pragma once

#include "cli/screen/canvas.h"
#include "lib/render/account.h"

struct page_body {
	const char *chart; /* a caption, the plot, its axis and labels; may be NULL */
	int plot_rows;
	const char *text; /* plain; a line without an indent is a heading */
	const struct section_list *account;
	int first_row, end_row; /* the rows that it may take */
};

/* Leaves out the first `*top` lines, after limiting that to what there is. Gives whether more follow below.
 */
bool page_body_draw(const struct page_body *body, struct canvas *canvas, int *top);
