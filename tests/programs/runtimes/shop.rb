# Keeps sessions in a hash. The first argument says what leaks: nothing, objects, buffers or native.
require "fiddle"

LIVE_SESSIONS = 2000
leak = ARGV[0]
decode_image = Fiddle::Function.new(Fiddle.dlopen(ARGV[1])["decode_image"], [], Fiddle::TYPE_VOID)
sessions = {}
$stdout.sync = true

600_000.times do |opened|
  sessions[opened] = leak == "buffers" ? "x" * 3000 : Array.new(40) { |i| "item #{opened} #{i}" }
  sessions.delete(opened - LIVE_SESSIONS) unless %w[objects buffers].include?(leak)
  decode_image.call if leak == "native"
  puts "ready" if opened == 10 * LIVE_SESSIONS
  sleep 0.01 if opened > 10 * LIVE_SESSIONS && opened % 10 == 0
end
