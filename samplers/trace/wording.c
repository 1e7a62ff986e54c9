#include "samplers/trace/wording.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/text.h"

static void end_step(struct text_list *steps, struct buffer *last)
{
	*ARRAY_PUSH(steps) = last->data;
	*last = (struct buffer){ 0 };
}

static void add_type(struct buffer *last, struct places *places, const struct place *place)
{
	const struct managed_type *type = places_type(places, place->type);
	if (*type->name && !text_equal(type->entry_name, ""))
		buffer_printf(last, " (%s%s)", place->is_list ? "linked " : "", type->name);
}

/* The last step is still being written. Gives whether it is a variable or a singleton, from which an
 * attribute is set apart. */
static bool add_steps(struct text_list *steps, struct buffer *last, struct places *places, uint32_t index)
{
	const struct place *place = &places->items[index];
	if (place->above == NO_INDEX) {
		if (place->name.text)
			buffer_puts(last, place->name.text);
		else
			buffer_printf(last, "the runtime's own %s", places_type(places, place->type)->name);
		return true;
	}
	bool is_variable = add_steps(steps, last, places, place->above),
	     is_entry = place->kind == REFERENCE_ENTRY;
	const char *name = is_entry ? places_type(places, places->items[place->above].type)->entry_name
	                            : place->name.text;
	if (name && *name && (is_variable || is_entry || place->kind == REFERENCE_VARIABLE))
		end_step(steps, last);
	buffer_printf(last, "%s%s", name && *name && last->length ? "." : "", text_or(name, "[*]"));
	if (place->parent == NO_INDEX)
		add_type(last, places, place);
	return place->parent == NO_INDEX || (is_entry && name) || place->name.is_vague ||
	       (place->kind == REFERENCE_VARIABLE && place->name.identity);
}

static struct text_list place_steps(struct places *places, uint32_t index)
{
	const struct place *place = &places->items[index];
	struct text_list steps = { 0 };
	struct buffer last = { 0 };
	add_steps(&steps, &last, places, index);
	if (place->parent != NO_INDEX || (place->above == NO_INDEX && place->name.text))
		add_type(&last, places, place);
	end_step(&steps, &last);
	return steps;
}

void place_set_path(struct retention *retention, struct places *places, uint32_t place)
{
	struct text_list steps = place_steps(places, place);
	text_replace(&retention->root, steps.items[0]);
	text_replace(&retention->root_module, places->items[places->items[place].family].name.file);
	texts_free(&retention->path);
	for (size_t i = 1; i < steps.count; i++)
		*ARRAY_PUSH(&retention->path) = xstrdup(steps.items[i]);
	texts_free(&steps);
}

char *place_text(struct places *places, uint32_t place)
{
	struct text_list steps = place_steps(places, place);
	struct buffer text = { 0 };
	for (size_t i = 0; i < steps.count; i++)
		buffer_printf(&text, "%s%s", i ? " → " : "", steps.items[i]);
	texts_free(&steps);
	return text.data;
}

char *type_text(const struct managed_type *type)
{
	if (!type->is_closure)
		return xstrdup(type->name);
	return type->defined_at ? xasprintf("closure of %s (%s)", type->name, type->defined_at)
	                        : xasprintf("closure of %s", type->name);
}
