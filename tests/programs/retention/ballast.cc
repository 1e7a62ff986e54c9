// Holds a heap of a given size, and adds to it slowly. Usage: ballast map|buffers|list BYTES [fork]
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <forward_list>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <sys/prctl.h>
#include <unistd.h>
#include <vector>

struct Record {
	virtual ~Record() = default;
	char text[320] = "record";
};

std::map<unsigned long, std::unique_ptr<Record>> records;
std::vector<std::string> buffers;
std::forward_list<long> numbers;

// Gives the bytes that it added.
static size_t add(const std::string &shape)
{
	static std::mt19937_64 random;
	if (shape == "map") {
		records[random()] = std::make_unique<Record>();
		return 64 + 336;
	}
	if (shape == "buffers") {
		buffers.emplace_back(4000, 'b');
		return 4016 + 32;
	}
	numbers.push_front(1);
	return 32;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	const std::string shape = argv[1];
	alarm(3600);
	for (size_t bytes = 0, wanted = strtoul(argv[2], nullptr, 10); bytes < wanted;)
		bytes += add(shape);
	if (argc > 3 && fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		sleep(3600);
		return 0;
	}
	puts("ready");
	fflush(stdout);
	while (usleep(20000) == 0)
		for (size_t bytes = 0; bytes < 10000;)
			bytes += add(shape);
}
