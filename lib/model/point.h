#pragma once

#include <stdint.h>

/* One value of a time series. */
struct point {
	int64_t time_ms;
	double value;
};
