/* Disks, the network and file systems. */
#include "cli/screen/views.h"
#include "lib/base/text.h"

#include <math.h>

/* A namespace goes before its own veth and bridge, which carry the same traffic. */
#define NAMESPACE_LEAD 1.1

static void begin_row(struct list *list, const struct device *device, double weight,
                      enum device_field charted)
{
	struct target target = { .query = { HISTORY_DISK + device->kind, .name = device->name },
		                 .charted = &device_fields.items[charted] };
	list_add_row(list, subject_key_of_name(device->name, false) + device->kind, target)->weight = weight;
}

static void add_figure(struct list *list, const struct scene *scene, const struct device *device,
                       enum device_field id)
{
	const struct field *field = &device_fields.items[id];
	struct cell cell = { scene_device_figure(scene, device, id) };
	if (id >= DEVICE_receive_errors && id <= DEVICE_send_drops && cell.number > 0)
		cell.style = STYLE_WARNING;
	list_add_cell(list, field->title, figure_form(field), cell);
}

static void add_share(struct list *list, const char *title, double share)
{
	list_add_cell(list, title, FORM_PERCENT, (struct cell){ share, .style = style_of_share(share) });
}

void view_disks(struct list *list, const struct view_input *input)
{
	const struct scene *scene = input->scene;
	const struct device_list *disks = &scene->now.devices[DEVICE_DISK];
	list->fixed_columns = 1;
	for (size_t i = 0; i < disks->count; i++) {
		const struct device *disk = disks->items[i];
		double requests = scene_device_figure(scene, disk, DEVICE_reads) +
		                  scene_device_figure(scene, disk, DEVICE_writes);
		begin_row(list, disk, scene_device_load(scene, disk), DEVICE_written_bytes);
		list_add_text(list, "DISK", disk->name, STYLE_PLAIN);
		add_share(list, "BUSY", scene_device_figure(scene, disk, DEVICE_busy_seconds));
		for (enum device_field id = DEVICE_read_bytes; id <= DEVICE_writes; id++)
			add_figure(list, scene, disk, id);
		list_add_cell(list, "MS EACH", FORM_DECIMAL,
		              (struct cell){ 1000 * scene_device_figure(scene, disk, DEVICE_wait_seconds) /
		                             requests });
		list_add_text(list, "TYPE", disk->type, STYLE_PLAIN);
		list_add_text(list, "VOLUME", disk->label, STYLE_PLAIN);
	}
}

void view_network(struct list *list, const struct view_input *input)
{
	const struct scene *scene = input->scene;
	list->fixed_columns = 1;
	list->if_empty = "No interface was recorded. 'memfloor doctor' says why.";
	list->note = "Linux counts no traffic by process: only by interface, and by container.";
	for (enum device_kind kind = DEVICE_INTERFACE; kind <= DEVICE_NETNS; kind++) {
		for (size_t i = 0; i < scene->now.devices[kind].count; i++) {
			const struct device *device = scene->now.devices[kind].items[i];
			bool is_namespace = kind == DEVICE_NETNS;
			bool sends = scene_device_figure(scene, device, DEVICE_sent_bytes) >
			             scene_device_figure(scene, device, DEVICE_received_bytes);
			begin_row(list, device,
			          scene_device_load(scene, device) * (is_namespace ? NAMESPACE_LEAD : 1),
			          sends ? DEVICE_sent_bytes : DEVICE_received_bytes);
			list_add_text(list, "NAME", text_or(device->label, device->name), STYLE_PLAIN);
			list_add_text(list, "TYPE", is_namespace ? "netns" : device->type, STYLE_PLAIN);
			for (enum device_field id = DEVICE_received_bytes; id <= DEVICE_send_drops; id++)
				add_figure(list, scene, device, id);
		}
	}
}

void view_filesystems(struct list *list, const struct view_input *input)
{
	const struct scene *scene = input->scene;
	const struct device_list *filesystems = &scene->now.devices[DEVICE_FILESYSTEM];
	list->fixed_columns = 1;
	list->if_empty = "No file system was recorded. 'memfloor doctor' says why.";
	for (size_t i = 0; i < filesystems->count; i++) {
		const struct device *filesystem = filesystems->items[i];
		const struct device *before =
			devices_find(&scene->before.devices[DEVICE_FILESYSTEM], filesystem->name);
		double used = scene_device_figure(scene, filesystem, DEVICE_used_bytes);
		begin_row(list, filesystem, scene_device_load(scene, filesystem), DEVICE_used_bytes);
		list_add_text(list, "MOUNT", filesystem->name, STYLE_PLAIN);
		add_share(list, "FULL", filesystem_fullness(filesystem));
		for (enum device_field id = DEVICE_size_bytes; id <= DEVICE_available_bytes; id++)
			add_figure(list, scene, filesystem, id);
		list_add_cell(list, "CHANGE", FORM_GROWTH,
		              (struct cell){ before ? used - figure_known(before->value[DEVICE_used_bytes])
		                                    : NAN });
		add_share(list, "INODES", filesystem_inode_share(filesystem));
		list_add_text(list, "TYPE", filesystem->type, STYLE_PLAIN);
		list_add_text(list, "SOURCE", filesystem->label, STYLE_PLAIN);
	}
}
