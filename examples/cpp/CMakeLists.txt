cmake_minimum_required(VERSION 3.25)
project(similar_sandals LANGUAGES CXX)

find_package(lakesift REQUIRED)
add_executable(similar_sandals similar_sandals.cc)
target_link_libraries(similar_sandals PRIVATE lakesift::lakesift)
