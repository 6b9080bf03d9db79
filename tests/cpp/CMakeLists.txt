find_package(GTest REQUIRED)
file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(rekindle_tests ${test_sources})
target_link_libraries(rekindle_tests PRIVATE rekindle_core GTest::gtest_main)
