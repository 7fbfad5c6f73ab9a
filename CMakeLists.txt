cmake_minimum_required(VERSION 3.29)
project(millrace VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
# The same objects serve the program and the shared library. Hidden symbols keep calls between them direct.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(MILLRACE_SANITIZERS "" CACHE STRING "Value for -fsanitize, such as address,undefined")

add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -fno-plt)
add_link_options(LINKER:--as-needed)
if(MILLRACE_SANITIZERS)
  # GCC's flow-based warnings misfire on instrumented code; the release build still has them.
  add_compile_options(-fsanitize=${MILLRACE_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer -Wno-error)
  # Abseil compares function addresses with null at compile time, which GCC refuses under these checks.
  add_compile_options(-fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute -fdelete-null-pointer-checks)
  # The installed Abseil is not instrumented, so its hash tables must keep their plain layout.
  add_compile_definitions(NDEBUG_SANITIZER)
  add_link_options(-fsanitize=${MILLRACE_SANITIZERS})
endif()

include(cmake/dependencies.cmake)
include(cmake/layer.cmake)
enable_testing()

# Each layer includes only from layers above it; tests/test_layers.py holds that.
millrace_layer(core PUBLIC absl::strings PRIVATE absl::time ${CMAKE_DL_LIBS} CURL::libcurl FastFloat::fast_float OpenSSL::Crypto simdjson::simdjson PkgConfig::pcre2 PkgConfig::icu PkgConfig::krb5)
millrace_layer(sql PUBLIC millrace_core)
millrace_layer(functions PUBLIC millrace_core PRIVATE millrace_sql ${CMAKE_DL_LIBS} absl::flat_hash_set absl::str_format OpenSSL::Crypto PkgConfig::icu)
millrace_layer(formats PUBLIC millrace_core PRIVATE absl::flat_hash_set PkgConfig::icu simdjson::simdjson)
millrace_layer(state PUBLIC millrace_core absl::inlined_vector PRIVATE absl::btree absl::flat_hash_set nlohmann_json::nlohmann_json PkgConfig::lz4 PkgConfig::xxhash pugixml::pugixml)
millrace_layer(connectors PUBLIC millrace_formats millrace_functions
               PRIVATE PkgConfig::rdkafka OpenSSL::SSL PkgConfig::icu PkgConfig::krb5 ${CMAKE_DL_LIBS}
                       millrace_state PkgConfig::zlib
                       absl::flat_hash_set absl::time PkgConfig::lz4 PkgConfig::xxhash simdjson::simdjson)
millrace_layer(planner PUBLIC millrace_sql millrace_functions millrace_connectors)
millrace_layer(operators PUBLIC millrace_planner millrace_state PRIVATE absl::flat_hash_map)
millrace_layer(runtime PUBLIC millrace_operators millrace_state)
millrace_layer(api PUBLIC millrace_runtime)
millrace_layer(deploy PUBLIC millrace_runtime PRIVATE absl::time nlohmann_json::nlohmann_json PkgConfig::xxhash)
millrace_layer(server PUBLIC millrace_deploy nlohmann_json::nlohmann_json
               PRIVATE absl::time OpenSSL::SSL PkgConfig::sodium PkgConfig::sqlite simdjson::simdjson)
target_include_directories(millrace_server SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
# No row passes through this layer, and its libraries' templates take twice as long to compile at -O2.
target_compile_options(millrace_server PRIVATE -Og)
target_compile_definitions(server_test PRIVATE MILLRACE_CASES="${PROJECT_SOURCE_DIR}/tests/conformance/cases")
millrace_layer(cli PUBLIC millrace_server PRIVATE CLI11::CLI11 PkgConfig::edit)
# `./dev` builds the console and leaves the list of its files there.
set_property(SOURCE src/server/web_assets.cc PROPERTY INCLUDE_DIRECTORIES ${CMAKE_BINARY_DIR}/generated)
include(cmake/fuzz.cmake)

add_executable(millrace src/cli/main.cc)
target_compile_definitions(millrace PRIVATE MILLRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(millrace PRIVATE millrace_cli CLI11::CLI11)
if(NOT MILLRACE_SANITIZERS)
  # librdkafka allocates once per message, on one thread, and frees on another: jemalloc doubles its speed.
  target_link_libraries(millrace PRIVATE PkgConfig::jemalloc)
endif()

include(cmake/library.cmake)

# Loaded on first use, so that only jobs with Parquet files pay for Arrow's libraries.
file(GLOB parquet_sources CONFIGURE_DEPENDS src/connectors/filesystem/parquet/module/*.cc)
add_library(millrace_parquet MODULE ${parquet_sources})
target_link_libraries(millrace_parquet PRIVATE millrace_core PkgConfig::parquet)
# Likewise RocksDB, for jobs whose state outgrows its memory.
add_library(millrace_rocksdb MODULE src/state/keyed/module/rocksdb_store.cc)
target_link_libraries(millrace_rocksdb PRIVATE millrace_state PkgConfig::rocksdb)
add_dependencies(millrace millrace_parquet millrace_rocksdb)
add_dependencies(millrace_library millrace_parquet millrace_rocksdb)
add_dependencies(state_test millrace_rocksdb)
add_dependencies(runtime_test millrace_rocksdb)

add_executable(format_costs EXCLUDE_FROM_ALL bench/format_costs.cc)
target_link_libraries(format_costs PRIVATE millrace_formats)
add_dependencies(bench_programs format_costs)

include(cmake/install.cmake)
