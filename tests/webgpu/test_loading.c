/* Finding wgpu-native. These run on the CPU device, so that nothing has loaded it yet. */
#include <dlfcn.h>

#include "support/test.h"

TEST(a_missing_library_is_named_with_the_way_to_get_it) {
    if (!in_new_process("WK_WEBGPU_LIBRARY=/nowhere/wgpu.so")) return;
    EXPECT_REFUSED(wk_device_get("webgpu"), WK_ERR_DEVICE, "/nowhere/wgpu.so|conda-forge|WK_WEBGPU_LIBRARY");
}

TEST(another_library_is_refused) {
    if (!in_new_process("WK_WEBGPU_LIBRARY=libm.so.6")) return;
    EXPECT_REFUSED(wk_device_get("webgpu"), WK_ERR_DEVICE, "libm.so.6 is not wgpu-native 27");
}

TEST(the_library_is_loaded_on_request_and_its_version_is_checked) {
    if (!in_new_process("WK_WEBGPU_LIBRARY='" OLD_LIBRARY "'")) return;
    EXPECT_PRINTS(wk_neg(LIT("[1]")), "[-1]");
    EXPECT(!dlopen(OLD_LIBRARY, RTLD_LAZY | RTLD_NOLOAD));
    EXPECT_REFUSED(wk_device_get("webgpu:1"), WK_ERR_DEVICE, "is wgpu-native 24.1, and 27 is needed");
    EXPECT(dlopen(OLD_LIBRARY, RTLD_LAZY | RTLD_NOLOAD));
}

TEST(a_missing_adapter_is_named_with_the_way_to_get_one) {
    if (!in_new_process("VK_DRIVER_FILES=/nowhere/driver.json")) return;
    if (!wk_device_get("webgpu") && strstr(wk_error(), "is missing")) skip_test("%s", wk_error());
    EXPECT_REFUSED(wk_device_get("webgpu"), WK_ERR_DEVICE, "no adapter|Vulkan driver|lavapipe");
}
