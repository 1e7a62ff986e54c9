# Holds the memory that bench/record_workloads.py asks for; the protocol is described there.
use strict;
sub record { "x" x ($_[0] / 4 + rand($_[0] * 1.5)) }

my (@sessions, @kept, @scratch);
my $table = "";
while (<STDIN>) {
    my ($churn, $session_bytes, $add, $drop, $scratch_count, $table_kib) = split;
    $sessions[rand 2048] = [record($session_bytes)] for 1 .. $churn;
    push @kept, record(1024) for 1 .. $add;
    splice @kept, 0, $drop;
    push @scratch, record(256 << 10) while @scratch < $scratch_count;
    splice @scratch, $scratch_count;
    $table = "x" x ($table_kib << 10) if length $table != $table_kib << 10;
}
