<?php
// Keeps sessions in an array. The first argument says what leaks: nothing, objects or native.
const LIVE_SESSIONS = 2000;
ini_set("memory_limit", "4G");
$leak = $argv[1];
$extension = $leak === "native" ? FFI::cdef("void decode_image(void);", $argv[2]) : null;
$sessions = [];

for ($opened = 0; $opened < 600000; $opened++) {
    $sessions["session $opened"] = array_map(fn($i) => "item $opened $i", range(1, 40));
    if ($leak !== "objects")
        unset($sessions["session " . ($opened - LIVE_SESSIONS)]);
    $extension?->decode_image();
    if ($opened === 2 * LIVE_SESSIONS)
        echo "ready\n";
    if ($opened > 2 * LIVE_SESSIONS && $opened % 10 === 0)
        usleep(10000);
}
