# Holds the memory that bench/record_workloads.py asks for; the protocol is described there.
def record(mean_bytes) = "x" * (mean_bytes / 4 + rand(mean_bytes * 3 / 2))

sessions, kept, scratch, table = Array.new(2048), [], [], ""
$stdin.each_line do |line|
  churn, session_bytes, add, drop, scratch_count, table_kib = line.split.map(&:to_i)
  churn.times { sessions[rand(sessions.size)] = record(session_bytes) }
  add.times { kept << record(1024) }
  drop.times { kept.shift }
  scratch << record(256 << 10) while scratch.size < scratch_count
  scratch.pop while scratch.size > scratch_count
  table = "x" * (table_kib << 10) if table.size != table_kib << 10
end
