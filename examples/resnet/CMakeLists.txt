add_library(resnet_model STATIC model.c)
target_link_libraries(resnet_model PUBLIC example_support)

add_executable(resnet main.c)
target_link_libraries(resnet PRIVATE resnet_model PkgConfig::STB)
