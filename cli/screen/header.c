#include "cli/screen/header.h"

#include "cli/screen/figure.h"
#include "lib/base/alloc.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { LABEL_COLUMNS = 4, GAP = 2 };
#define LEAST_IO_SHARE 0.25

enum line { LINE_MEMORY, LINE_PAGING, LINE_CPU };

/* Fields without a title, shown as far as there is room. Those with a title always show. */
static const struct extra {
	enum line line;
	enum host_field field;
	const char *label;
} extras[] = {
	{ LINE_MEMORY, HOST_swap_total_bytes, "of" },
	{ LINE_MEMORY, HOST_mem_free_bytes, "free" },
	{ LINE_MEMORY, HOST_dirty_bytes, "dirty" },
	{ LINE_MEMORY, HOST_page_tables_bytes, "tables" },
	{ LINE_MEMORY, HOST_vmalloc_bytes, "vmalloc" },
	{ LINE_MEMORY, HOST_committed_bytes, "committed" },
	{ LINE_MEMORY, HOST_unaccounted_bytes, "unaccounted" },
	{ LINE_PAGING, HOST_pages_reclaimed, "reclaim" },
	{ LINE_PAGING, HOST_pages_scanned_direct, "direct" },
	{ LINE_PAGING, HOST_pages_swapped_out, "swapout" },
	{ LINE_PAGING, HOST_pages_swapped_in, "swapin" },
	{ LINE_PAGING, HOST_refaults, "refault" },
	{ LINE_PAGING, HOST_pages_scanned_background, "kswapd" },
	{ LINE_CPU, HOST_psi_memory_full_seconds, "full" },
	{ LINE_CPU, HOST_psi_cpu_some_seconds, "cpupsi" },
	{ LINE_CPU, HOST_psi_io_some_seconds, "iopsi" },
	{ LINE_CPU, HOST_cpu_system_seconds, "sys" },
	{ LINE_CPU, HOST_cpu_iowait_seconds, "iowait" },
	{ LINE_CPU, HOST_cpu_steal_seconds, "steal" },
	{ LINE_CPU, HOST_forks, "forks" },
};

#define ALONE HOST_FIELD_COUNT

/* A figure is coloured once it passes these, on its own or as a share of another. */
static const struct alarm {
	enum host_field field, whole;
	double warning, critical;
} alarms[] = {
	{ HOST_mem_available_bytes, HOST_mem_total_bytes, 0.15, 0.05 },
	{ HOST_swap_used_bytes, HOST_swap_total_bytes, 0.5, 0.8 },
	{ HOST_psi_memory_some_seconds, ALONE, 0.02, 0.1 },
	{ HOST_psi_memory_full_seconds, ALONE, 0.01, 0.05 },
	{ HOST_psi_cpu_some_seconds, ALONE, 0.5, 0.9 },
	{ HOST_psi_io_some_seconds, ALONE, 0.2, 0.5 },
	{ HOST_major_faults, ALONE, 100, 1000 },
	{ HOST_pages_scanned_direct, ALONE, 1, 10000 },
	{ HOST_pages_swapped_in, ALONE, 100, 2500 },
	{ HOST_pages_swapped_out, ALONE, 100, 2500 },
	{ HOST_oom_kills, ALONE, 1e-9, 2e-9 },
	{ HOST_tcp_retransmits, HOST_tcp_sent_segments, 0.02, 0.1 },
	{ HOST_load1, HOST_cpus, 2, 4 },
	{ HOST_cpu_steal_seconds, HOST_cpus, 0.05, 0.2 },
};

static enum style alarm_style(const struct alarm *alarm, double level)
{
	double sign = alarm->critical > alarm->warning ? 1 : -1;
	return sign * level >= sign * alarm->critical  ? STYLE_CRITICAL
	       : sign * level >= sign * alarm->warning ? STYLE_WARNING
	                                               : STYLE_PLAIN;
}

static enum style style_of(const struct scene *scene, enum host_field field)
{
	for (const struct alarm *alarm = alarms; alarm < alarms + ARRAY_SIZE(alarms); alarm++)
		if (alarm->field == field)
			return alarm_style(
				alarm,
				scene_host_figure(scene, field) /
					(alarm->whole == ALONE ? 1 : scene_host_figure(scene, alarm->whole)));
	return STYLE_PLAIN;
}

static enum line line_of(const struct field *field)
{
	return field->unit == UNIT_BYTES         ? LINE_MEMORY
	       : figure_form(field) == FORM_RATE ? LINE_PAGING
	                                         : LINE_CPU;
}

/* Gives whether there was room. One that must show takes a new line. */
static bool put_item(struct pen *pen, const char *label, const char *value, enum style style, bool must_show)
{
	if (pen->column + pen_measure(label) + 1 + pen_measure(value) > pen->end) {
		if (!must_show)
			return false;
		*pen = pen_at(pen->canvas, pen->row + 1, LABEL_COLUMNS);
	}
	for (; *label; label++)
		pen_printf(pen, style == STYLE_PLAIN ? STYLE_FAINT : style, "%c",
		           tolower((unsigned char)*label));
	pen->column++;
	pen_put(pen, style, value);
	pen->column += GAP;
	return true;
}

static bool put_field(struct pen *pen, const struct scene *scene, enum host_field id, const char *label,
                      bool must_show)
{
	struct unit_text value =
		figure_format(figure_form(&host_fields.items[id]), scene_host_figure(scene, id));
	return put_item(pen, label, value.text, style_of(scene, id), must_show);
}

static struct pen begin_line(struct canvas *canvas, int row, const char *label)
{
	struct pen pen = pen_at(canvas, row, 0);
	pen_printf(&pen, STYLE_STRONG, "%-*s", LABEL_COLUMNS, label);
	return pen;
}

static int finish_line(struct pen *pen, const struct scene *scene, enum line line)
{
	for (enum host_field id = 0; id < HOST_FIELD_COUNT; id++)
		if (host_fields.items[id].title && line_of(&host_fields.items[id]) == line)
			put_field(pen, scene, id, host_fields.items[id].title, true);
	for (const struct extra *extra = extras; extra < extras + ARRAY_SIZE(extras); extra++)
		if (extra->line == line && !put_field(pen, scene, extra->field, extra->label, false))
			break;
	return pen->row + 1;
}

/* NULL if none has a load above 0. */
static const struct device *most_loaded(const struct scene *scene, enum device_kind kind, double *load)
{
	const struct device *found = NULL;
	*load = 0;
	for (size_t i = 0; i < scene->now.devices[kind].count; i++) {
		const struct device *device = scene->now.devices[kind].items[i];
		double own = scene_device_load(scene, device);
		if (own > *load) {
			*load = own;
			found = device;
		}
	}
	return found;
}

static void put_named(struct pen *pen, const char *label, const char *name, enum form form, double figure,
                      enum style style)
{
	SCOPED char *value = xasprintf("%s %s", name, figure_format(form, figure).text);
	put_item(pen, label, value, style, style == STYLE_CRITICAL);
}

static void put_most_io(struct pen *pen, const struct scene *scene)
{
	const struct process *found = NULL;
	double most = 0;
	for (size_t i = 0; i < scene->listed.count; i++) {
		double io = scene_process_io(scene, scene->listed.items[i]);
		if (io > most) {
			most = io;
			found = scene->listed.items[i];
		}
	}
	/* Name it only if it explains a good part of the disks' traffic. */
	double of_disks = scene_host_figure(scene, HOST_disk_read_bytes) +
	                  scene_host_figure(scene, HOST_disk_written_bytes);
	if (found && most >= LEAST_IO_SHARE * of_disks)
		put_named(pen, "most", found->name, FORM_BYTE_RATE, most, STYLE_PLAIN);
}

/* This and the next give the row after their last. */
static int draw_disks(const struct scene *scene, struct canvas *canvas, int row)
{
	if (!scene->now.devices[DEVICE_DISK].count && !scene->now.devices[DEVICE_FILESYSTEM].count)
		return row;
	struct pen pen = begin_line(canvas, row, "DSK");
	put_field(&pen, scene, HOST_disk_read_bytes, "read", true);
	put_field(&pen, scene, HOST_disk_written_bytes, "write", true);
	double share;
	const struct device *disk = most_loaded(scene, DEVICE_DISK, &share);
	if (disk)
		put_named(&pen, "busy", disk->name, FORM_PERCENT, share, style_of_share(share));
	put_most_io(&pen, scene);
	const struct device *filesystem = most_loaded(scene, DEVICE_FILESYSTEM, &share);
	if (filesystem)
		put_named(&pen, "fullest", filesystem->name, FORM_PERCENT, share, style_of_share(share));
	return pen.row + 1;
}

static int draw_network(const struct scene *scene, struct canvas *canvas, int row)
{
	if (!scene->now.devices[DEVICE_INTERFACE].count)
		return row;
	struct pen pen = begin_line(canvas, row, "NET");
	put_field(&pen, scene, HOST_net_received_bytes, "in", true);
	put_field(&pen, scene, HOST_net_sent_bytes, "out", true);
	put_field(&pen, scene, HOST_loopback_bytes, "loopback", true);
	put_field(&pen, scene, HOST_tcp_retransmits, "retrans", false);
	double traffic;
	const struct device *netns = most_loaded(scene, DEVICE_NETNS, &traffic);
	if (netns && netns->label)
		put_named(&pen, "container", netns->label, FORM_BYTE_RATE, traffic, STYLE_PLAIN);
	put_field(&pen, scene, HOST_socket_bytes, "sockets", false);
	return pen.row + 1;
}

static double pmc_rate(const struct scene *scene, const struct pmc *pmc)
{
	for (size_t i = 0; i < scene->before.pmc_count && scene->seconds > 0; i++)
		if (strcmp(scene->before.pmcs[i].event, pmc->event) == 0)
			return figure_known(difference(pmc->count, scene->before.pmcs[i].count)) /
			       scene->seconds;
	return NAN;
}

static void put_ratio(struct pen *pen, const struct scene *scene, enum host_field id, const char *label)
{
	if (scene->now.host[id] != UNKNOWN)
		put_field(pen, scene, id, label, true);
}

static int draw_counters(const struct scene *scene, struct canvas *canvas, int row)
{
	if (!scene->now.pmc_count)
		return row;
	struct pen pen = begin_line(canvas, row, "PMC");
	put_ratio(&pen, scene, HOST_instructions_per_cycle, "ipc");
	put_ratio(&pen, scene, HOST_cache_mpki, "cache-mpki");
	put_ratio(&pen, scene, HOST_tlb_mpki, "tlb-mpki");
	for (const struct pmc *pmc = scene->now.pmcs; pmc < scene->now.pmcs + scene->now.pmc_count; pmc++)
		put_item(&pen, pmc->event, figure_format(FORM_RATE, pmc_rate(scene, pmc)).text, STYLE_PLAIN,
		         true);
	return pen.row + 1;
}

int header_draw(const struct scene *scene, struct canvas *canvas, int row)
{
	struct pen pen = begin_line(canvas, row, "MEM");
	pen_printf(&pen, STYLE_PLAIN, "%s%*s",
	           figure_format(FORM_BYTES, scene_host_figure(scene, HOST_mem_total_bytes)).text, GAP, "");
	row = finish_line(&pen, scene, LINE_MEMORY);
	pen = begin_line(canvas, row, "PAG");
	row = finish_line(&pen, scene, LINE_PAGING);
	pen = begin_line(canvas, row, "CPU");
	double cpus = scene_host_figure(scene, HOST_cpus);
	double busy = scene_host_figure(scene, HOST_cpu_user_seconds) +
	              scene_host_figure(scene, HOST_cpu_system_seconds);
	SCOPED char *load = xasprintf("%s of %s", figure_format(FORM_PERCENT, busy).text,
	                              figure_format(FORM_PERCENT, cpus).text);
	put_item(&pen, "busy", load, style_of_share(busy / cpus), true);
	row = finish_line(&pen, scene, LINE_CPU);
	row = draw_disks(scene, canvas, row);
	row = draw_network(scene, canvas, row);
	return draw_counters(scene, canvas, row);
}
