-- Holds the memory that bench/record_workloads.py asks for; the protocol is described there.
local function record(mean_bytes)
  return string.rep("x", math.random(mean_bytes // 4, mean_bytes * 7 // 4))
end

local sessions, kept, first, last, scratch, slots = {}, {}, 1, 0, {}, ""
for churn, session_bytes, add, drop, scratch_count, table_kib in io.stdin:lines("n", "n", "n", "n", "n", "n") do
  for _ = 1, churn do sessions[math.random(2048)] = record(session_bytes) end
  for _ = 1, add do last = last + 1; kept[last] = record(1024) end
  for _ = 1, drop do kept[first] = nil; first = first + 1 end
  while #scratch < scratch_count do scratch[#scratch + 1] = record(256 << 10) end
  while #scratch > scratch_count do scratch[#scratch] = nil end
  if #slots ~= table_kib << 10 then slots = string.rep(string.rep("x", 1024), table_kib) end
end
