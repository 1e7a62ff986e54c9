#include "samplers/core/finding.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <math.h>
#include <stdarg.h>

struct finding *finding_add(struct finding_list *findings, enum area area, double bytes_per_second)
{
	struct finding *finding = LIST_ADD(findings, finding);
	finding->area = area;
	finding->by_runtime = area > AREA_NATIVE && area != AREA_KERNEL;
	finding->basis = BASIS_GROWTH_ONLY;
	finding->rate_bytes_per_hour = round(bytes_per_second * SECONDS_PER_HOUR);
	finding->samples = 0;
	return finding;
}

void finding_set_stack(struct finding *finding, enum basis basis, struct stack_frame_list stack,
                       size_t own_frame)
{
	finding->stack = stack;
	if (!stack.count)
		return;
	finding->basis = basis;
	finding->own_frame = (int64_t)own_frame;
}

void finding_summarise(struct finding *finding, const char *format, ...)
{
	char text[2048];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	text_replace(&finding->summary, text);
}

double finding_rate(const struct finding *finding)
{
	return fmax(finding->rate_bytes_per_hour, 0);
}

struct unit_text finding_rate_text(const struct finding *finding)
{
	return size_format(finding_rate(finding));
}
