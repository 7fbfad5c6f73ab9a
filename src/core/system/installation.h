#pragma once

#include <optional>
#include <string>
#include <string_view>

// Where files lie on the machine that runs the program. No path of the machine that built it may be relied on.
namespace millrace {

// Where the program or the library lies, with a final slash. Empty if that cannot be told.
const std::string& own_folder();

// The path of a file or folder of the unpacked package, such as "lib/sasl2", wherever that has been put.
// Nothing if it is not there, as in a build folder.
std::optional<std::string> installed_path(std::string_view relative);

// The file of trusted certificate authorities: SSL_CERT_FILE, or the distribution's.
std::string system_certificates();

}  // namespace millrace
