#include "agent/tracking/policies.h"

#include "lib/base/alloc.h"
#include "lib/config/rules.h"

const struct policy *policies_share(struct policies *policies, struct policy policy)
{
	for (size_t i = policies->count; i-- > 0;)
		if (policy_equal(policies->items[i], &policy))
			return policies->items[i];
	return *ARRAY_PUSH(policies) = xmemdup(&policy, sizeof policy);
}

void policies_free(struct policies *policies)
{
	for (size_t i = 0; i < policies->count; i++)
		free(policies->items[i]);
	free(policies->items);
}
