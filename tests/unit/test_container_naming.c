#include "collectors/naming/container_naming.h"
#include "lib/base/alloc.h"
#include "tests/unit/unit.h"

#include <string.h>

#define ID "4f1c9a0be27d4c55a1d0e6b3f8a97c2d5e4b6a79801f2e3d4c5b6a7988f0e1d2"
#define OUTER "0000000000000000000000000000000000000000000000000000000000000001"
#define UID "0b6f3c1e-52aa-4d07-9c1b-7e2f8a4d6c30"
#define SLICE_UID "0b6f3c1e_52aa_4d07_9c1b_7e2f8a4d6c30"
#define STATIC_UID "0b6f3c1e52aa4d079c1b7e2f8a4d6c30"
#define POD_SLICE "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" SLICE_UID ".slice"

static void expect_place(const char *cgroup, const char *pod_uid, uid_t owner)
{
	struct container_place place;
	assert_true(container_locate(cgroup, &place));
	assert_string_equal(place.id, ID);
	assert_string_equal(place.pod_uid, pod_uid);
	assert_int_equal(place.owner, owner);
}

static void every_engine_and_driver_is_recognised(void **state)
{
	expect_place("/docker/" ID, "", 0);
	expect_place("/system.slice/docker-" ID ".scope/init.scope", "", 0);
	expect_place("/libpod_parent/libpod-" ID, "", 0);
	expect_place("/machine.slice/libpod-" ID ".scope/container", "", 0);
	expect_place("/system.slice/shop.service/libpod-payload-" ID, "", 0);
	expect_place("/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-" ID ".scope", "",
	             1000);
	expect_place("/kubepods/besteffort/pod" UID "/" ID, UID, 0);
	expect_place("/kubepods/pod" STATIC_UID "/crio-" ID, STATIC_UID, 0);
	expect_place(POD_SLICE "/cri-containerd-" ID ".scope", UID, 0);
	expect_place(POD_SLICE "/crio-" ID ".scope/container", UID, 0);
	expect_place("/system.slice/containerd.service/kubepods-pod" SLICE_UID ".slice:cri-containerd:" ID,
	             UID, 0);
	expect_place("/docker/" OUTER POD_SLICE "/cri-containerd-" ID ".scope", UID, 0);
}

static void monitors_and_other_cgroups_are_no_containers(void **state)
{
	static const char *const others[] = {
		NULL,
		"/system.slice/docker.service",
		POD_SLICE,
		POD_SLICE "/crio-conmon-" ID ".scope",
		"/machine.slice/libpod-conmon-" ID ".scope",
		"/machine.slice/machine-libpod_pod_" ID ".slice",
		"/docker/0" ID,
	};
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(container_locate(others[i], &(struct container_place){ 0 }));
}

static void expect_text(char *found, const char *expected)
{
	assert_string_equal(found ? found : "none", expected);
	free(found);
}

static void expect_workload(const char *pod, const char *workload)
{
	SCOPED char *expected = xasprintf("prod/%s/app", workload);
	expect_text(container_service(&(struct container_place){ ID, UID }, "app", pod, "prod"), expected);
}

static void a_workload_is_a_pod_without_what_was_generated(void **state)
{
	expect_workload("shop-7f5c7d4f9b-x2kqz", "shop");
	expect_workload("shop-v2-5d8f9c6b7-24567", "shop-v2");
	expect_workload("node-exporter-x2kqz", "node-exporter");
	expect_workload("db-pgbckp-x2kqz", "db-pgbckp");
	expect_workload("redis-6379-x2kqz", "redis-6379");
	expect_workload("report-29384756-x2kqz", "report");
	expect_workload("kafka-12", "kafka");
	expect_workload("nginx-proxy", "nginx-proxy");
	expect_workload("x2kqz", "x2kqz");
	expect_workload("a-very-long-name-of-a-deployment-that-leaves-no-room-7f5c7x2kqz",
	                "a-very-long-name-of-a-deployment-that-leaves-no-room");
	expect_text(
		container_service(&(struct container_place){ ID, STATIC_UID }, "etcd", "etcd-node-a", "sys"),
		"sys/etcd/etcd");
	expect_text(container_service(&(struct container_place){ ID, UID }, NULL, "kafka-0", "prod"),
	            "prod/kafka");
	expect_text(container_revision(NULL, "shop-7f5c7d4f9b-x2kqz"), "template-7f5c7d4f9b");
	expect_text(container_revision(NULL, "kafka-0"), "none");
}

static void a_scheduler_s_suffix_is_left_out(void **state)
{
	const struct container_place place = { ID };
	expect_text(container_service(&place, "shop_web.3.qk1c0z8m2v7xw4n5r6t9y0abc", NULL, NULL),
	            "shop_web");
	expect_text(container_service(&place, "web-" UID, NULL, NULL), "web");
	expect_text(container_service(&place, "redis-6379", NULL, NULL), "redis-6379");
	expect_text(container_service(&place, NULL, NULL, NULL), "none");
}

#define ECS_HEX "-d2c9f4a8b1e0c7a3f501"

static void an_ecs_service_outlasts_its_revisions(void **state)
{
	static const char *const cases[][3] = {
		{ "ecs-shop-4-web" ECS_HEX, "ecs-shop-web", "revision-4" },
		{ "ecs-shop-105-web" ECS_HEX, "ecs-shop-web", "revision-105" },
		{ "ecs-my_shop-v2-7-log-router" ECS_HEX, "ecs-my_shop-v2-log-router", "revision-7" },
		{ "ecs-2048-7-redis-6379" ECS_HEX, "ecs-2048-redis-6379", "revision-7" },
		{ "ecs-shop-7-web-2-proxy" ECS_HEX, "ecs-shop-web-proxy", "revision-7-2" },
		{ "ecs-agent", "ecs-agent", "none" },
		{ "ecs-shop-4-web", "ecs-shop-4-web", "none" },
		{ "ecs" ECS_HEX, "ecs", "none" },
		{ "shop-4-web" ECS_HEX, "shop-4-web", "none" },
	};
	for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
		expect_text(container_service(&(struct container_place){ ID }, cases[i][0], NULL, NULL),
		            cases[i][1]);
		expect_text(container_revision(cases[i][0], NULL), cases[i][2]);
	}
	expect_text(container_revision(NULL, NULL), "none");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_engine_and_driver_is_recognised),
		cmocka_unit_test(monitors_and_other_cgroups_are_no_containers),
		cmocka_unit_test(a_workload_is_a_pod_without_what_was_generated),
		cmocka_unit_test(a_scheduler_s_suffix_is_left_out),
		cmocka_unit_test(an_ecs_service_outlasts_its_revisions),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
