/* Lays out the whole screen. */
#pragma once

#include "cli/screen/screen.h"

void screen_draw(struct screen *screen, struct canvas *canvas);
/* The header and every row and column of the list, as plain text. */
void screen_print(struct screen *screen, FILE *out);
