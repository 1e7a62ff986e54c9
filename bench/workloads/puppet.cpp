// Holds the memory that bench/record_workloads.py asks for; the protocol is described there.
#include <cstdlib>
#include <deque>
#include <iostream>
#include <string>
#include <vector>

static std::string record(size_t mean_bytes)
{
	return std::string(mean_bytes / 4 + random() % (mean_bytes * 3 / 2), 'x');
}

static void serve()
{
	std::vector<std::string> sessions(2048), scratch;
	std::deque<std::string> kept;
	std::vector<char> table;
	size_t churn, session_bytes, add, drop, scratch_count, table_kib;
	while (std::cin >> churn >> session_bytes >> add >> drop >> scratch_count >> table_kib) {
		while (churn--)
			record(session_bytes).swap(sessions[random() % sessions.size()]);
		while (add--)
			kept.push_back(record(1024));
		while (drop--)
			kept.pop_front();
		while (scratch.size() < scratch_count)
			scratch.push_back(record(256 << 10));
		scratch.resize(scratch_count);
		if (table.size() != table_kib << 10)
			table = std::vector<char>(table_kib << 10, 'x');
	}
}

int main()
{
	serve();
}
