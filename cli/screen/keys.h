/* What each key does. */
#pragma once

#include "cli/screen/screen.h"

#define KEYS_HELP \
	"Time\n" \
	"  T t    previous, next sample        b      go to a time: 13:30, 10m ago, ...\n" \
	"  < >    back, on by 2% of it all     r Z    the start; the end, which is live\n" \
	"  [ ]    previous, next event         Space  pause, or play on\n" \
	"Views\n" \
	"  m p G  process, service, cgroup     i e    incidents, events\n" \
	"  d n    disk I/O, network            f      file systems\n" \
	"  Tab    the next view                Enter  a row's chart and diagnosis\n" \
	"  + -    zoom a chart or the trend    Esc    back, or clear the filter\n" \
	"Lists\n" \
	"  Up Down, Ctrl-B Ctrl-F, Home End    Left Right  more columns\n" \
	"  M C D  sort by memory, CPU, growth  A      by urgency, as at first\n" \
	"  s S    by next, previous column     R      reverse\n" \
	"  /      filter by text or pid        h ?    help      q  quit\n" \
	"Timeline\n" \
	"  ! leak   ? suspicion   K OOM kill   M mark   | gap, or agent's start or stop\n" \
	"  + start  x exit        ~ clock step ' reload * other  ^ the moment shown\n" \
	"Columns\n" \
	"  MEMORY is anonymous plus swapped memory; GROWTH and TREND show its past.\n" \
	"  LIMIT IN has a ~ where it comes from the forecast of another moment.\n" \
	"  WAIT is for a CPU. S is the state: R runs, S sleeps, D is blocked, E exited.\n"

/* Gives false to quit. */
bool keys_press(struct screen *screen, int key);
