# Holds the memory that bench/record_workloads.py asks for; the protocol is described there.
proc record {mean_bytes} {
    string repeat x [expr {int($mean_bytes * (0.25 + 1.5 * rand()))}]
}

lassign {0 0 {} {}} first last scratch table
while {[gets stdin line] > 0} {
    lassign $line churn session_bytes add drop scratch_count table_kib
    time {set sessions([expr {int(2048 * rand())}]) [record $session_bytes]} $churn
    time {set kept([incr last]) [record 1024]} $add
    time {unset kept([incr first])} $drop
    while {[llength $scratch] < $scratch_count} {lappend scratch [record 262144]}
    set scratch [lrange $scratch 0 $scratch_count-1]
    if {[string length $table] != $table_kib << 10} {set table [string repeat x [expr {$table_kib << 10}]]}
}
