#pragma once

#include <string_view>

#include "core/http/http_client.h"

// Why a Kerberos login over HTTP fails. libcurl does not say: without a ticket, it sends the request without a login.
//
// Both functions throw a TransportError if the cause may pass, and another Error if not. `peer` is for messages.
//
// Threads: any.
namespace millrace::spnego {

// Puts the ticket for a server, given as "host:port", into the cache where libcurl will look for it.
void obtain_ticket(std::string_view address, std::string_view peer);
// Throws if the reply says that the server has refused the ticket.
void require_acceptance(const HttpReply& reply, std::string_view peer);

}  // namespace millrace::spnego
