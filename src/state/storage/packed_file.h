#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// A file whose parts are compressed one by one, so that each can be read alone. The readers also take a plain file, and
// throw an Error that names `file` if it is damaged.
namespace millrace {

std::string pack_file(const std::vector<std::string>& parts);

uint64_t unpacked_size(std::string_view packed, const std::string& file);
// Gives fewer bytes than asked only at the end of the file.
size_t unpack_range(std::string_view packed, const std::string& file, uint64_t offset, std::span<char> out);

}  // namespace millrace
