#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace millrace::postgres {

// "name", with quotes doubled. Throws for a NUL, which no name can hold.
std::string quote_identifier(std::string_view name);

// A string literal that means the same under any setting of the server. Throws for a NUL.
std::string quote_literal(std::string_view text);

// Appends "text", escaped for a place between the braces of an array.
void append_array_element(std::string& out, std::string_view text);

// Gives the text of each element that is not NULL, of any dimension. It leaves judging the syntax to the server.
void for_each_array_element(std::string_view literal, const std::function<void(std::string_view)>& use);

}  // namespace millrace::postgres
