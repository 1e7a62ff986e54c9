// C++ programs whose containers only grow.
#include "../sampling/server.h"

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace app
{
struct Peer {
	virtual ~Peer() = default;
};

struct Session : Peer {
	unsigned counters[70] = { server_random() };
};

Peer *newest;
std::map<unsigned, std::unique_ptr<Peer>> sessions;
std::vector<std::string> history;
std::vector<double> latencies;
std::unordered_map<unsigned, std::shared_ptr<Session>> by_token;

void open_session()
{
	auto &session = sessions[server_random()] = std::make_unique<Session>();
	newest = session.get();
}

void remember()
{
	history.emplace_back(300, 'h');
}

// Its rate keeps the vector's reallocations away from the ends of the tests' samples.
void measure()
{
	latencies.insert(latencies.end(), 200, server_uptime());
}

void issue_token()
{
	by_token[server_random()] = std::make_shared<Session>();
}

void audit()
{
	static std::list<Session> trail;
	trail.emplace_back();
}

// Its list's nodes point back to it, which is no cycle of owners.
struct Upload : Peer {
	std::list<std::string> parts;
};

void abandon_upload()
{
	auto *upload = new Upload;
	upload->parts.emplace_back(900, 'u');
	server_use(upload);
}

struct Connection {
	std::string buffer = std::string(900, 'c');
	std::function<void()> on_close;
};

void watch(const std::shared_ptr<Connection> &connection)
{
	connection->on_close = [connection] { connection->buffer.clear(); };
}

void connect()
{
	watch(std::make_shared<Connection>());
}

void adopt()
{
	watch(std::shared_ptr<Connection>(new Connection));
}
} // namespace app

int main(int argc, char **argv)
{
	static const scenario scenarios[] = {
		{ "map", app::open_session, 1000 },
		{ "vector", app::remember, 1000 },
		{ "numbers", app::measure, 660 },
		{ "unordered", app::issue_token, 1000 },
		{ "list", app::audit, 1000 },
		{ "abandoned", app::abandon_upload, 500 },
		{ "cycle", app::connect, 500 },
		{ "cycle-of-new", app::adopt, 500 },
		{},
	};
	return server_main(argc, argv, scenarios);
}
