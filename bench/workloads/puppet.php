<?php
// Holds the memory that bench/record_workloads.py asks for; the protocol is described there.
function record(int $meanBytes): string
{
    return str_repeat("x", mt_rand($meanBytes >> 2, $meanBytes * 7 >> 2));
}

[$sessions, $kept, $scratch, $table] = [[], new SplQueue(), [], ""];
while ($line = fgets(STDIN)) {
    [$churn, $sessionBytes, $add, $drop, $scratchCount, $tableKiB] = array_map("intval", explode(" ", $line));
    while ($churn-- > 0) $sessions[mt_rand(0, 2047)] = record($sessionBytes);
    while ($add-- > 0) $kept->enqueue(record(1024));
    while ($drop-- > 0) $kept->dequeue();
    while (count($scratch) < $scratchCount) $scratch[] = record(256 << 10);
    array_splice($scratch, $scratchCount);
    if (strlen($table) != $tableKiB << 10) $table = str_repeat("x", $tableKiB << 10);
}
