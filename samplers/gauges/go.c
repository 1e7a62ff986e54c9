#include "samplers/gauges/runtimes.h"
#include "samplers/heaps/go/pacer.h"

int go_gauges_locate(const struct gauge_target *target, struct gauge_map *map)
{
	struct go_image image;
	struct go_pacer pacer;
	struct error why;
	int code = go_image_open(&image, target->process, target->layout, target->module, &why);
	if (code < 0)
		return code;
	code = go_pacer_locate(&image, &pacer, &why);
	go_image_close(&image);
	if (code < 0)
		return code;
	gauge_map_add(map, (struct gauge_term){ pacer.gc_percent, GAUGE_GOGC, .is_32_bit = true });
	gauge_map_add(map, (struct gauge_term){ pacer.memory_limit, GAUGE_GOMEMLIMIT });
	gauge_map_add(map, (struct gauge_term){ pacer.heap_marked, GAUGE_LIVE });
	gauge_map_add(map, (struct gauge_term){ pacer.heap_in_use, GAUGE_USED });
	gauge_map_add(map, (struct gauge_term){ pacer.heap_in_use, GAUGE_COMMITTED });
	gauge_map_add(map, (struct gauge_term){ pacer.heap_free, GAUGE_COMMITTED });
	gauge_map_add(map, (struct gauge_term){ pacer.stack_bytes, GAUGE_STACKS });
	return 0;
}
