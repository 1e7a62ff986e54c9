#include "collectors/devices/mounts.h"
#include "lib/base/buffer.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static void assert_chosen(char *table, const char *expected)
{
	SCOPED_BUFFER points = { 0 };
	struct mount_list mounts = mounts_parse(table);
	buffer_puts(&points, "");
	for (size_t i = 0; i < mounts.count; i++)
		buffer_printf(&points, "%s,", mounts.items[i].point);
	free(mounts.items);
	assert_string_equal(points.data, expected);
}

static void nothing_that_can_hang_or_be_automounted_is_chosen(void **state)
{
	char table[] = "20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
		       "21 20 0:30 / /efi rw - autofs systemd-1 rw\n"
		       "22 21 8:2 / /efi rw - vfat /dev/sda2 rw\n"
		       "23 20 0:31 / /home rw - nfs4 server:/home rw\n"
		       "24 23 0:32 / /home/cache rw - tmpfs tmpfs rw\n"
		       "25 24 0:33 / /home/cache/deep rw - tmpfs tmpfs rw\n"
		       "26 20 0:34 / /ssh rw - fuse.sshfs me@there: rw\n"
		       "19 20 0:29 / /ssh/covered rw - tmpfs tmpfs rw\n"
		       "18 20 0:28 / /sshd rw - tmpfs tmpfs rw\n"
		       "27 20 8:3 / /windows rw - fuseblk.ntfs /dev/sda3 rw\n"
		       "28 20 7:0 / /snap/core ro - squashfs /dev/loop0 ro\n"
		       "29 20 0:35 / /merged rw - overlay overlay rw\n"
		       "30 20 0:36 / /sys rw - sysfs sysfs rw\n"
		       "31 30 0:37 / /sys/fs/cgroup rw - tmpfs tmpfs rw\n";
	assert_chosen(table, "/sshd,/sys/fs/cgroup,/,");
}

static void the_plainest_name_of_a_file_system_comes_first(void **state)
{
	char table[] = "5 4 0:40 /home /h rw - btrfs /dev/sda rw\n"
		       "4 1 0:40 /root / rw - btrfs /dev/sda rw\n"
		       "6 4 8:1 /etc/hosts /x rw - xfs /dev/sdb rw\n"
		       "7 4 8:1 / /mnt/my\\040-\\040data rw - xfs /dev/sdb rw\n";
	assert_chosen(table, "/,/h,/mnt/my - data,/x,");
}

static void odd_lines_are_passed_over(void **state)
{
	char table[] = "\n1\n1 2 3:4\n1 2 3:4 - \n1 2 3:4 / - ext4 x\n1 2 3:4 / /a - ext4\n"
		       "10 1 8:3 / /c\\0 rw - ext4  rw";
	assert_chosen(table, "/c\\0,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_that_can_hang_or_be_automounted_is_chosen),
		cmocka_unit_test(the_plainest_name_of_a_file_system_comes_first),
		cmocka_unit_test(odd_lines_are_passed_over),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
